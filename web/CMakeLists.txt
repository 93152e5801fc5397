# The files that the server holds within it: the dashboard, and the API's definitions with their
# comments. npm works on a copy of this folder, so that the checkout is left as it was.
find_program(NPM npm REQUIRED)
find_program(NODE node REQUIRED)

set(out ${PROJECT_BINARY_DIR}/embedded)
set(copy ${CMAKE_CURRENT_BINARY_DIR}/copy)
set(manifests package.json package-lock.json .npmrc)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
file(GLOB loose CONFIGURE_DEPENDS *.mjs *.json *.html *.svg)
file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/proto
  ${PROJECT_SOURCE_DIR}/proto/muster/v1/*.proto)
file(MAKE_DIRECTORY ${out} ${copy})
list(TRANSFORM manifests PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

add_custom_command(OUTPUT ${copy}/node_modules/.package-lock.json DEPENDS ${manifests}
  COMMAND ${CMAKE_COMMAND} -E copy ${manifests} .
  COMMAND ${NPM} ci --omit=dev --no-audit --no-fund --no-update-notifier --prefer-offline --loglevel=error
  WORKING_DIRECTORY ${copy} COMMENT "Fetching the dashboard's libraries")

set(pages ${out}/index.html ${out}/app.js ${out}/app.css ${out}/icon.svg)
add_custom_command(OUTPUT ${pages} DEPENDS ${sources} ${loose} ${copy}/node_modules/.package-lock.json
  COMMAND ${CMAKE_COMMAND} -E rm -rf src
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/src src
  COMMAND ${CMAKE_COMMAND} -E copy ${loose} .
  COMMAND ${NODE} build.mjs ${out}
  WORKING_DIRECTORY ${copy} COMMENT "Bundling the dashboard")

list(TRANSFORM protos PREPEND ${PROJECT_SOURCE_DIR}/proto/ OUTPUT_VARIABLE proto_paths)
add_custom_command(OUTPUT ${out}/api.pb DEPENDS ${proto_paths}
  COMMAND protobuf::protoc --include_imports --include_source_info -o ${out}/api.pb ${protos}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/proto)

add_custom_target(embedded_files DEPENDS ${pages} ${out}/api.pb)
set(embedded_dir ${out} PARENT_SCOPE)
set(embedded_files ${pages} ${out}/api.pb PARENT_SCOPE)
