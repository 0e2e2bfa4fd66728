pimcc_library(backend PUBLIC pimcc_scheduler)
