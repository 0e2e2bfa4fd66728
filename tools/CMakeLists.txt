add_subdirectory(api)
add_subdirectory(report)
add_subdirectory(cli)
