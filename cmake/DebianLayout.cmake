# Runs once cpack has staged the files of the .deb packages.
set(share "${CPACK_TEMPORARY_DIRECTORY}/program/usr/share")
# Debian's zsh does not look in the usual folder.
file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
execute_process(COMMAND gzip -9n "${share}/man/man1/graphplace.1" COMMAND_ERROR_IS_FATAL ANY)
