add_subdirectory(engine)
add_subdirectory(cpu)
add_subdirectory(cuda)

graphplace_stage(replay SOURCES contention.cc describe_node.cc replay.cc USES cost replay_engine)
