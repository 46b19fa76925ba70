cmake_minimum_required(VERSION 3.20)
project(felsic VERSION 0.1.0 LANGUAGES C)

option(FELSIC_TESTS "Build the tests" OFF)
option(FELSIC_WERROR "Treat warnings as errors" OFF)
option(FELSIC_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FELSIC_TIFF "Read TIFF images (Debian's libtiff links the GPL libjbig)" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_compile_definitions(_GNU_SOURCE FELSIC_VERSION="${PROJECT_VERSION}")
# A multiply-add that the compiler fuses in one loop and not in another would break "same bits".
add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
                    -ffp-contract=off -fno-math-errno)
if(FELSIC_WERROR)
  add_compile_options(-Werror)
endif()
if(FELSIC_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# felsic_layer(NAME SOURCES file... USES target...): one static library per layer.
function(felsic_layer name)
  cmake_parse_arguments(LAYER "" "" "SOURCES;USES" ${ARGN})
  add_library(felsic_${name} STATIC ${LAYER_SOURCES})
  target_include_directories(felsic_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src
                                                   ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(felsic_${name} PUBLIC ${LAYER_USES})
endfunction()

foreach(layer base text text/template image kernels ops checkpoint model engine api)
  add_subdirectory(src/${layer})
endforeach()
add_subdirectory(app/cli)

if(FELSIC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
