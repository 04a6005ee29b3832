graphplace_stage(catalog
  SOURCES catalog.cc node_checks.cc op_def.cc op_registry.cc typed_graph.cc unknown_ops.cc
  USES graph)
foreach(release 2.14 2.22)
  string(REPLACE "." "_" name "catalog_${release}")
  graphplace_embed(graphplace_catalog ${name}
    "${GRAPHPLACE_ROOT}/schemas/catalogs/tensorflow-${release}.json")
endforeach()
