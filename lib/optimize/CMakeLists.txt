graphplace_stage(optimize
  SOURCES advice.cc baselines.cc earliest_first.cc footprint.cc freedom.cc judge.cc layer_split.cc
          layers.cc local_search.cc lower_bound.cc moves.cc optimizer.cc plan_text.cc plan_writer.cc
          recording.cc referee.cc scope_cover.cc servers.cc shortfall.cc space.cc units.cc
  USES cost)
