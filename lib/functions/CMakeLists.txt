graphplace_stage(functions
  SOURCES captures.cc control_flow.cc expansion.cc function_body.cc inline_call.cc lower.cc
          placeless_ops.cc work_graph.cc write_back.cc
  USES catalog formats)
