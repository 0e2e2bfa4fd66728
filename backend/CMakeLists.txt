pimcc_library(backend PUBLIC pimcc_ir)
