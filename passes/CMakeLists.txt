pimcc_library(passes PUBLIC pimcc_ir pimcc_scheduler)
