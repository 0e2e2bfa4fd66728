foreach(folder driver studies report api cli python dev)
  add_subdirectory(${folder})
endforeach()
