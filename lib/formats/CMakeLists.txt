graphplace_stage(formats
  SOURCES checkpoint_files.cc format.cc graph_file.cc graph_writer.cc meta_graph.cc transcode.cc
  USES graph
  PRIVATE protobuf::libprotobuf)

# Descriptors, not generated classes: they cost nothing to compile, and nothing at start-up.
set(proto_root "${GRAPHPLACE_ROOT}/schemas/proto")
set(layouts "${CMAKE_CURRENT_BINARY_DIR}/layouts.pb")
file(GLOB_RECURSE protos CONFIGURE_DEPENDS "${proto_root}/*.proto")
add_custom_command(
  OUTPUT "${layouts}"
  COMMAND protobuf::protoc "-I${proto_root}" --include_imports "-o${layouts}"
          tensorflow/core/protobuf/saved_model.proto
  DEPENDS ${protos}
  VERBATIM)
graphplace_embed(graphplace_formats layouts "${layouts}")
