// `qconv run`.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <iostream>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/read_file.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "base/text_file.h"
#include "client/cli/commands.h"
#include "client/cli/compare.h"
#include "client/cli/dump.h"
#include "client/cli/files.h"
#include "client/cli/layouts.h"
#include "client/cli/named_files.h"
#include "client/cli/photographs.h"
#include "client/cli/report.h"
#include "client/cli/tensor_files.h"
#include "client/pictures/picture.h"
#include "proto/convert/model_id.h"
#include "qconv/model_file.h"

namespace qconv::cli {
namespace {

using Tensors = google::protobuf::RepeatedPtrField<v1::Tensor>;

// What a model takes and gives.
struct Signature {
  google::protobuf::RepeatedPtrField<v1::TensorInfo> inputs;
  std::vector<std::string> outputs;
  // The outputs of nodes, as far as they are known.
  std::vector<std::string> computed;
};

// Makes `request` refer to the model that the flags name.
absl::StatusOr<Signature> SetModel(const Session& session,
                                   const RunFlags& flags,
                                   v1::RunRequest* request) {
  Signature signature;
  if (!flags.model_file.empty()) {
    v1::Model& model = *request->mutable_model();
    QCONV_ASSIGN_OR_RETURN(model, ReadModelFile(flags.model_file));
    // Running a file must not bind the name that is in it.
    model.clear_name();
    signature.inputs = model.inputs();
    signature.outputs = {model.outputs().begin(), model.outputs().end()};
    for (const v1::Node& node : model.nodes()) {
      signature.computed.push_back(node.output());
    }
    return signature;
  }
  v1::GetModelRequest reference;
  if (flags.model_id.empty()) {
    reference.set_model_name(flags.model_name);
  } else {
    reference.set_model_id(flags.model_id);
  }
  QCONV_ASSIGN_OR_RETURN(const v1::ModelInfo info,
                         session.client.GetModel(reference, session.call()));
  // By id, so that the model that runs is the one that was described.
  request->set_model_id(info.id());
  signature.inputs = info.inputs();
  for (const v1::TensorInfo& output : info.outputs()) {
    signature.outputs.push_back(output.name());
  }
  signature.computed = signature.outputs;
  return signature;
}

template <typename Names>
bool Contains(const Names& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

// The input `info`, from an array in `layout`.
absl::StatusOr<v1::Tensor> ToInput(Array array, v1::Layout layout,
                                   const v1::TensorInfo& info) {
  const int64_t channels = ChannelCount(info);
  QCONV_ASSIGN_OR_RETURN(
      array, Rearranged(std::move(array), layout, info.layout(), channels));
  QCONV_ASSIGN_OR_RETURN(
      v1::Tensor tensor,
      ToTensor(std::move(array), info.layout(), channels, info.bit_order()));
  const auto fits = [](int64_t size, int64_t stated) {
    return stated == -1 || size == stated;
  };
  if (tensor.data_type() != info.data_type() ||
      !std::ranges::equal(tensor.shape(), info.shape(), fits)) {
    const bool lacks_an_axis = tensor.shape_size() + 1 == info.shape_size();
    return absl::InvalidArgumentError(absl::StrCat(
        "got ", Describe(tensor), ", expected ", Describe(info),
        " for the model's input ", Quoted(info.name()),
        lacks_an_axis ? "; the first axis is the batch, which x[None] adds"
                      : ""));
  }
  tensor.set_name(info.name());
  if (info.has_quantization()) {
    *tensor.mutable_quantization() = info.quantization();
  }
  return tensor;
}

// The files of `dump`, with those of --input in their places.
absl::StatusOr<Dump::Files> InputFiles(std::span<const std::string> values,
                                       const Signature& signature,
                                       const Dump& dump) {
  std::vector<std::string> names(signature.inputs.size());
  std::ranges::transform(signature.inputs, names.begin(),
                         &v1::TensorInfo::name);
  QCONV_ASSIGN_OR_RETURN(const std::vector<NamedFile> given,
                         NameFiles("--input", values, names, names));
  Dump::Files files;
  for (const auto& [name, path] : given) {
    if (Contains(names, name) && files.emplace(name, DumpFile{path}).second) {
      continue;
    }
    return absl::InvalidArgumentError(
        absl::StrCat("--input: got the name ", Quoted(name),
                     ", expected each of these once: ", QuotedList(names)));
  }
  files.insert(dump.tensors.begin(), dump.tensors.end());
  return files;
}

absl::StatusOr<v1::Tensor> ReadInput(const DumpFile& file,
                                     const v1::TensorInfo& info,
                                     const PictureFlags& flags) {
  QCONV_ASSIGN_OR_RETURN(std::string bytes, ReadFile(file.path));
  v1::Layout layout = file.LayoutFor(info.layout());
  absl::StatusOr<Array> array;
  if (pictures::IsPicture(bytes)) {
    array = PictureInput(bytes, info, flags);
    layout = v1::LAYOUT_NHWC;
  } else {
    array = ParseNpy(std::move(bytes));
  }
  if (!array.ok()) return About(file.path, array.status());
  absl::StatusOr<v1::Tensor> input = ToInput(*std::move(array), layout, info);
  if (!input.ok()) return About(file.path, input.status());
  return input;
}

absl::StatusOr<Tensors> ReadInputs(const Dump::Files& files,
                                   const Signature& signature, const Dump& dump,
                                   const PictureFlags& flags) {
  Tensors inputs;
  for (const v1::TensorInfo& info : signature.inputs) {
    if (!files.contains(info.name())) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--input: got no file for the model's input ", Quoted(info.name()),
          dump.tensors.empty() ? "" : ", and the dump lacks that name"));
    }
    QCONV_ASSIGN_OR_RETURN(*inputs.Add(),
                           ReadInput(files.at(info.name()), info, flags));
  }
  return inputs;
}

// The files that --output and --accumulators ask for.
struct Wanted {
  std::vector<NamedFile> tensors;
  // Those with no path are only for the dump.
  std::vector<NamedFile> accumulators;
};

absl::StatusOr<Wanted> WantedFiles(const RunFlags& flags,
                                   const Signature& signature) {
  Wanted wanted;
  QCONV_ASSIGN_OR_RETURN(wanted.tensors,
                         NameFiles("--output", flags.outputs, signature.outputs,
                                   signature.computed));
  for (const std::string& value : flags.accumulators) {
    NamedFile file = SplitName(value, signature.computed);
    if (file.name.empty() || Contains(signature.computed, value)) {
      file = {value, ""};
    }
    if (file.path.empty() && flags.dump.empty()) {
      return absl::InvalidArgumentError(
          absl::StrCat("--accumulators: got ", Quoted(value),
                       ", expected NAME=FILE, or NAME with --dump"));
    }
    wanted.accumulators.push_back(std::move(file));
  }
  return wanted;
}

v1::Inspection InspectionFor(const RunFlags& flags, const Signature& signature,
                             const Wanted& wanted, const Dump& dump) {
  const auto add = [](const std::string& name, auto* names) {
    if (!Contains(*names, name)) *names->Add() = name;
  };
  v1::Inspection inspection;
  inspection.set_times(flags.times);
  inspection.set_all_tensors(!flags.dump.empty() || !flags.compare.empty());
  for (const auto& [name, path] : wanted.tensors) {
    if (inspection.all_tensors() || Contains(signature.outputs, name)) continue;
    add(name, inspection.mutable_tensors());
  }
  for (const auto& [name, path] : wanted.accumulators) {
    add(name, inspection.mutable_accumulators());
  }
  for (const auto& [name, file] : dump.accumulators) {
    add(name, inspection.mutable_accumulators());
  }
  return inspection;
}

// An empty one without --compare.
absl::StatusOr<Dump> OpenDump(const RunFlags& flags) {
  if (flags.compare.empty()) return Dump();
  std::error_code one_is_absent;
  if (std::filesystem::equivalent(flags.dump, flags.compare, one_is_absent)) {
    return absl::InvalidArgumentError(
        "--dump would overwrite the folder of --compare");
  }
  return Dump::Open(flags.compare);
}

// A model in `request` is uploaded only if its id does not serve.
absl::StatusOr<v1::RunResponse> Send(const Session& session,
                                     const RunFlags& flags,
                                     v1::RunRequest& request) {
  CallOptions options = session.call();
  if (request.has_model()) {
    // It has no id here if it is from a later release, which the server may be.
    if (const auto id = ModelId(request.model()); id.ok()) {
      options.model.reset(request.release_model());
      request.set_model_id(*id);
    }
  }
  absl::StatusOr<v1::RunResponse> reply = session.client.Run(request, options);
  if (options.model != nullptr && absl::IsPermissionDenied(reply.status())) {
    // Any token may inspect a model that it sends.
    *request.mutable_model() = *std::exchange(options.model, nullptr);
  } else if (!flags.model_name.empty() && absl::IsNotFound(reply.status())) {
    // The name has moved on since it was looked up. The server checks the
    // inputs against its new model.
    request.set_model_name(flags.model_name);
  } else {
    return reply;
  }
  return session.client.Run(request, options);
}

const v1::Tensor* Find(const Tensors& tensors, const std::string& name) {
  const auto found = std::ranges::find(tensors, name, &v1::Tensor::name);
  return found == tensors.end() ? nullptr : &*found;
}

std::vector<std::string> FilesRead(const Session& session,
                                   const RunFlags& flags,
                                   const Dump::Files& inputs,
                                   const Dump& dump) {
  std::vector<std::string> paths = session.credential_files;
  paths.insert(paths.end(),
               {flags.model_file, flags.pictures.labels, dump.manifest});
  for (const Dump::Files* files :
       {&inputs, &dump.tensors, &dump.accumulators}) {
    for (const auto& [name, file] : *files) paths.push_back(file.path);
  }
  return paths;
}

// Writes nothing unless the reply holds them all, and none is among `kept`.
absl::Status WriteFiles(const Wanted& wanted, const v1::RunResponse& response,
                        std::span<const std::string> kept) {
  std::vector<std::pair<const NamedFile*, const v1::Tensor*>> files;
  for (const NamedFile& file : wanted.tensors) {
    const v1::Tensor* const output = Find(response.outputs(), file.name);
    files.emplace_back(&file, output != nullptr
                                  ? output
                                  : Find(response.tensors(), file.name));
  }
  for (const NamedFile& file : wanted.accumulators) {
    if (file.path.empty()) continue;
    files.emplace_back(&file, Find(response.accumulators(), file.name));
  }
  std::vector<std::string> paths;
  for (const auto& [file, tensor] : files) {
    paths.push_back(file->path);
    if (tensor != nullptr) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("no node that runs has the output ", Quoted(file->name)));
  }
  QCONV_RETURN_IF_ERROR(CheckOutputs(paths, kept));
  for (const auto& [file, tensor] : files) {
    QCONV_RETURN_IF_ERROR(WriteTensor(file->path, *tensor));
    ReportOutput(file->path, *tensor);
  }
  return absl::OkStatus();
}

std::vector<RunTensor> InExecutionOrder(const v1::RunRequest& request,
                                        const v1::RunResponse& response) {
  std::vector<RunTensor> tensors;
  for (const v1::Tensor& input : request.inputs()) {
    tensors.push_back({.tensor = &input, .is_input = true});
  }
  for (const v1::Tensor& tensor : response.tensors()) {
    tensors.push_back({&tensor, Find(response.accumulators(), tensor.name())});
  }
  return tensors;
}

}  // namespace

absl::Status Run(const Session& session, const RunFlags& flags) {
  QCONV_ASSIGN_OR_RETURN(Dump dump, OpenDump(flags));
  std::vector<std::string> labels;
  if (!flags.pictures.labels.empty()) {
    QCONV_ASSIGN_OR_RETURN(labels, ReadLines(flags.pictures.labels));
  }
  v1::RunRequest request;
  request.set_device(flags.device);
  request.set_priority(flags.priority);
  QCONV_ASSIGN_OR_RETURN(const Signature signature,
                         SetModel(session, flags, &request));
  QCONV_ASSIGN_OR_RETURN(const Wanted wanted, WantedFiles(flags, signature));
  QCONV_ASSIGN_OR_RETURN(const Dump::Files inputs,
                         InputFiles(flags.inputs, signature, dump));
  QCONV_ASSIGN_OR_RETURN(*request.mutable_inputs(),
                         ReadInputs(inputs, signature, dump, flags.pictures));
  *request.mutable_inspection() = InspectionFor(flags, signature, wanted, dump);

  QCONV_ASSIGN_OR_RETURN(const v1::RunResponse response,
                         Send(session, flags, request));
  ReportWarnings(response.warnings());
  const std::vector<RunTensor> tensors = InExecutionOrder(request, response);
  std::vector<std::string> kept = FilesRead(session, flags, inputs, dump);
  std::optional<NewDump> new_dump;
  if (!flags.dump.empty()) {
    QCONV_ASSIGN_OR_RETURN(new_dump, NewDump::Plan(flags.dump, tensors));
    const std::vector<std::string> paths = new_dump->ReplacedPaths();
    QCONV_RETURN_IF_ERROR(CheckOutputs(paths, kept));
    kept.insert(kept.end(), paths.begin(), paths.end());
    // The other outputs may lie in it. Writing the dump reports a failure.
    std::error_code ignored;
    std::filesystem::create_directories(flags.dump, ignored);
  }
  QCONV_RETURN_IF_ERROR(WriteFiles(wanted, response, kept));
  if (new_dump.has_value()) {
    QCONV_RETURN_IF_ERROR(new_dump->Write());
    std::cerr << flags.dump << ": " << tensors.size() << " tensors\n";
  }
  ReportStats(response.stats());
  if (flags.pictures.top.has_value() || !flags.pictures.labels.empty()) {
    QCONV_RETURN_IF_ERROR(
        PrintTop(response.outputs(0), labels, flags.pictures));
  }
  if (flags.times) Print(response.node_times());
  if (flags.compare.empty()) return absl::OkStatus();
  return Compare(tensors, std::move(dump));
}

}  // namespace qconv::cli
