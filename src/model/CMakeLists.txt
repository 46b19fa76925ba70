felsic_layer(model
  SOURCES adaptation.c block.c decoder.c qformer.c tower.c vision.c
  USES felsic_checkpoint)
