felsic_layer(engine
  SOURCES engine.c prompt.c sampler.c sequence.c
  USES felsic_model felsic_text)
