pkg_check_modules(SERVER REQUIRED IMPORTED_TARGET libmicrohttpd)

target_sources(felsic PRIVATE
  server.c listener.c http.c guard.c traffic.c exchange.c routes.c log.c
  catalog.c generate.c metrics.c models.c names.c
  body.c fields.c request.c images.c openai_read.c ollama_read.c
  job.c worker.c news.c reply.c logprobs.c openai_write.c ollama_write.c
  bytes.c problem.c)
target_include_directories(felsic PRIVATE ..)
target_link_libraries(felsic PRIVATE PkgConfig::SERVER)
