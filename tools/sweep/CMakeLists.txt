pimcc_library(sweep PUBLIC pimcc_api)
