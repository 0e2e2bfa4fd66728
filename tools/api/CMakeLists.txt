pimcc_library(api PUBLIC pimcc_frontend pimcc_passes pimcc_backend pimcc_sim PRIVATE nlohmann_json::nlohmann_json)
