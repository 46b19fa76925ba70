felsic_layer(engine
  SOURCES chooser.c draft.c engine.c guide.c image_cache.c image_feed.c prefix_cache.c prompt.c
          recurrence.c sampler.c sequence.c snapshot_cache.c
  USES felsic_model felsic_grammar PkgConfig::NETTLE)
