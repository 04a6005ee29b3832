graphplace_stage(deploy
  SOURCES batch_inputs.cc cache.cc clones.cc collections.cc combiners.cc deployment.cc draft.cc
          mirrors.cc mixing.cc op_maker.cc own_batches.cc probes.cc rewrite.cc roles.cc sites.cc
          split_batch.cc
  USES formats plan shapes)
