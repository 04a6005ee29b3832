graphplace_stage(deploy
  SOURCES collections.cc draft.cc op_maker.cc rewrite.cc
  USES formats plan shapes)
