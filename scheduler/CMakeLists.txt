pimcc_library(scheduler PUBLIC pimcc_ir PRIVATE nlohmann_json::nlohmann_json)
