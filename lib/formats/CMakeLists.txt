graphplace_stage(formats
  SOURCES checkpoint_files.cc checkpoint_keys.cc event_file.cc foreign_formats.cc format.cc
          graph_file.cc graph_writer.cc implied_attrs.cc json_graph.cc json_reader.cc layouts.cc
          locate.cc message_builder.cc messages.cc meta_graph.cc plain_attr.cc prune.cc
          run_metadata.cc model_folder.cc text_reader.cc text_scanner.cc tfjs.cc trace.cc
          transcode.cc
  USES catalog
  PRIVATE protobuf::libprotobuf)

# Descriptors, not generated classes: they cost nothing to compile, and nothing at start-up.
set(proto_root "${GRAPHPLACE_ROOT}/schemas/proto")
set(layouts "${CMAKE_CURRENT_BINARY_DIR}/layouts.pb")
file(GLOB_RECURSE protos CONFIGURE_DEPENDS "${proto_root}/*.proto")
add_custom_command(
  OUTPUT "${layouts}"
  COMMAND protobuf::protoc "-I${proto_root}" --include_imports "-o${layouts}"
          tensorflow/core/protobuf/saved_model.proto graphplace/step_profile.proto
  DEPENDS ${protos}
  VERBATIM)
graphplace_embed(graphplace_formats layouts "${layouts}")
