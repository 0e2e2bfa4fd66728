#include "frontend/onnx/foreign_files.h"

#include <array>

#include "ir/base/text.h"
#include "ir/base/wording.h"

namespace pimcc {
namespace {

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view description;
};

constexpr std::string_view kPickle =
    "a Python pickle, such as a PyTorch checkpoint; export the model with torch.onnx.export";

constexpr auto kSignatures = std::to_array<Signature>({
    {0, "version https://git-lfs", "a Git LFS pointer, not the file itself; run git lfs pull"},
    {0, "PK\x03\x04",
     "a zip archive, such as a PyTorch checkpoint; unpack it, or export the model with torch.onnx.export"},
    {0, "\x80\x02", kPickle},
    {0, "\x80\x03", kPickle},
    {0, "\x80\x04", kPickle},
    {0, "\x80\x05", kPickle},
    {0, "\x1f\x8b", "a gzip archive; unpack it first"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; convert it with tf2onnx"},
    {0, "GGUF", "a GGUF file; export the model to ONNX"},
    {4, "TFL3", "a TensorFlow Lite model; convert it with tf2onnx"},
    {4, "ORTM", "a model in onnxruntime's own format; give the .onnx file that it was made from"},
    {8, "{\"", "a safetensors file, which holds weights but no graph; export the model to ONNX"},
});

}  // namespace

std::string describe_foreign_file(std::string_view bytes) {
  if (bytes.empty()) return "an empty file; copy or download it again";
  std::string_view text = bytes.substr(0, 1024);
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  text = trim(text);
  if (text.starts_with('<')) return "a web page (HTML); download the raw file instead";
  if (text.starts_with('{') && bytes.find('\0') > 8)
    return "a JSON file; give the .onnx file as the model, and a chip with " + option_ref("target");
  if (bytes.starts_with("\x93NUMPY"))
    return "a NumPy array; give the .onnx file as the model, and arrays with " + option_ref("input");
  for (const Signature& signature : kSignatures) {
    if (bytes.size() > signature.offset && bytes.substr(signature.offset).starts_with(signature.bytes)) {
      return std::string(signature.description);
    }
  }
  return "";
}

}  // namespace pimcc
