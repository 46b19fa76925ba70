# How every source file is compiled, and how a layer is declared.
get_filename_component(FELSIC_ROOT ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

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
if(FELSIC_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread -g)
  add_link_options(-fsanitize=thread)
endif()

# felsic_layer(NAME SOURCES file... USES target...): one static library per layer.
function(felsic_layer name)
  cmake_parse_arguments(LAYER "" "" "SOURCES;USES" ${ARGN})
  add_library(felsic_${name} STATIC ${LAYER_SOURCES})
  target_include_directories(felsic_${name} PUBLIC ${FELSIC_ROOT}/src ${FELSIC_ROOT}/include)
  target_link_libraries(felsic_${name} PUBLIC ${LAYER_USES})
endfunction()
