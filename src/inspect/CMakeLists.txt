felsic_layer(inspect
  SOURCES actions.c checklist.c files.c image_rows.c inspect.c measure.c missing.c report.c
          special_ids.c survey.c
  USES felsic_checkpoint felsic_template)
