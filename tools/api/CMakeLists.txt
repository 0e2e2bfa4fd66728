pimcc_library(api PUBLIC pimcc_studies PRIVATE pimcc_report nlohmann_json::nlohmann_json ZLIB::ZLIB)
pimcc_optimise_lightly(pimcc_api)
pimcc_unite_all(pimcc_api)
