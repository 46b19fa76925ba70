cmake_minimum_required(VERSION 3.20)
project(felsic VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "IBM Granite vision and language models on the CPU")

option(FELSIC_TESTS "Build the tests" OFF)
option(FELSIC_WERROR "Treat warnings as errors" OFF)
option(FELSIC_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FELSIC_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/layers.cmake)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

foreach(layer base text text/template text/grammar image kernels ops checkpoint model engine inspect
              api)
  add_subdirectory(src/${layer})
endforeach()
foreach(part cli server web)
  add_subdirectory(app/${part})
endforeach()
if(SKBUILD)
  add_subdirectory(python)
else()
  include(cmake/install.cmake)
endif()

if(FELSIC_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
