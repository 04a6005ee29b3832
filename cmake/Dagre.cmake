# dagre lays out report.html's graph of layers. Its bundle, with graphlib and lodash, goes into the
# program as text, and from there into each page.

find_file(GRAPHPLACE_DAGRE dagre.min.js
  PATH_SUFFIXES share/nodejs/dagre/dist lib/node_modules/dagre/dist
  DOC "dagre 0.8's dist/dagre.min.js")
if(NOT EXISTS "${GRAPHPLACE_DAGRE}")
  unset(GRAPHPLACE_DAGRE CACHE)
  message(FATAL_ERROR "dagre.min.js is missing, and report.html needs it to draw graphs. "
    "On Debian and Ubuntu: apt-get install node-dagre-layout. Elsewhere: npm install dagre@0.8.5, "
    "and pass -DGRAPHPLACE_DAGRE=$PWD/node_modules/dagre/dist/dagre.min.js")
endif()

file(READ "${GRAPHPLACE_DAGRE}" dagre_text)
if(dagre_text MATCHES "</[sS][cC][rR][iI][pP][tT]|<!--")
  message(FATAL_ERROR "${GRAPHPLACE_DAGRE} holds '${CMAKE_MATCH_0}', which would break the page. "
    "Pass -DGRAPHPLACE_DAGRE=FILE with that of dagre 0.8.5")
endif()
unset(dagre_text)

set(dagre_notice "${GRAPHPLACE_ROOT}/lib/report/page/layout_notice.txt")
