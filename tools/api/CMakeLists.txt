pimcc_library(api PUBLIC pimcc_frontend pimcc_passes pimcc_backend pimcc_sim PRIVATE pimcc_report nlohmann_json::nlohmann_json
              ZLIB::ZLIB)
pimcc_optimise_lightly(*.cpp)
