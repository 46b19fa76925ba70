pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET GLOBAL libpng libjpeg libwebp libwebpdemux)
find_library(GIF_LIBRARY gif REQUIRED)
felsic_layer(image
  SOURCES gif.c image.c jpeg.c orientation.c pixels.c png.c resize.c tiling.c webp.c
  USES felsic_base PkgConfig::CODECS ${GIF_LIBRARY})

if(FELSIC_TIFF)
  # 4.5 is the first whose error handlers are not global.
  pkg_check_modules(LIBTIFF REQUIRED IMPORTED_TARGET GLOBAL libtiff-4>=4.5)
  target_sources(felsic_image PRIVATE tiff.c tiff_pixels.c)
  target_link_libraries(felsic_image PUBLIC PkgConfig::LIBTIFF)
  target_compile_definitions(felsic_image PRIVATE FELSIC_TIFF)
endif()
