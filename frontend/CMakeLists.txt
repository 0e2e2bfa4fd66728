find_package(Protobuf REQUIRED)
# Only ONNX's protobuf classes: its library knows no opset past 17.
find_library(PIMCC_ONNX_PROTO onnx_proto REQUIRED)

pimcc_library(frontend PUBLIC pimcc_ir PRIVATE ${PIMCC_ONNX_PROTO} protobuf::libprotobuf)
target_compile_definitions(pimcc_frontend PRIVATE ONNX_ML ONNX_NAMESPACE=onnx)
pimcc_optimise_lightly(pimcc_frontend)
