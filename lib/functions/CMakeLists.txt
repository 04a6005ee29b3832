graphplace_stage(functions
  SOURCES control_flow.cc expansion.cc function_body.cc inline_call.cc lower.cc placeless_ops.cc
          work_graph.cc write_back.cc
  USES catalog formats)
