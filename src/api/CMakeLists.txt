felsic_layer(api SOURCES handles.c model.c prompt.c USES felsic_engine felsic_template)
