graphplace_stage(catalog SOURCES catalog.cc typed_graph.cc USES graph)
graphplace_embed(graphplace_catalog catalog_2_14
  "${GRAPHPLACE_ROOT}/schemas/catalogs/tensorflow-2.14.json")
