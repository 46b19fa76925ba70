pkg_check_modules(CODECS REQUIRED IMPORTED_TARGET GLOBAL libpng libjpeg libwebp libwebpdemux)
find_library(GIF_LIBRARY gif REQUIRED)
felsic_layer(image
  SOURCES cutting.c document.c gif.c image.c jpeg.c orientation.c pdf.c pixels.c png.c resize.c
          tiling.c webp.c
  USES felsic_base PkgConfig::CODECS ${GIF_LIBRARY})

# 4.5 is the first whose error handlers are not global.
pkg_check_modules(LIBTIFF IMPORTED_TARGET GLOBAL libtiff-4>=4.5)
if(NOT LIBTIFF_FOUND AND NOT DEFINED FELSIC_TIFF)
  message(WARNING "There is no libtiff 4.5 or later, so this build will refuse TIFF images. "
                  "Once there is one, configure with -DFELSIC_TIFF=ON.")
endif()
option(FELSIC_TIFF "Read TIFF images (Debian's libtiff links the GPL libjbig)" ${LIBTIFF_FOUND})

if(FELSIC_TIFF)
  if(NOT LIBTIFF_FOUND)
    message(FATAL_ERROR "FELSIC_TIFF needs libtiff 4.5 or later")
  endif()
  target_sources(felsic_image PRIVATE tiff.c tiff_pixels.c)
  target_link_libraries(felsic_image PUBLIC PkgConfig::LIBTIFF)
  target_compile_definitions(felsic_image PRIVATE FELSIC_TIFF)
endif()
