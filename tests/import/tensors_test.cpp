#include <google/protobuf/io/coded_stream.h>

#include <filesystem>

#include "base/error.h"
#include "compiler/toolchain/folders.h"
#include "import/builders.h"

namespace om2 {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using proto::AttributeProto;
using proto::TensorProto;
using testing::ElementsAre;
using testing::HasSubstr;

TensorData first_constant(const OnnxModel& given) { return given.graph.constants.at(0).second; }

std::string bytes_in(const proto::ModelProto& given) {
  return std::string(first_constant(imported(given)).bytes.text());
}

TEST(Tensors, ListsBecomeDenseBytes) {
  struct Case {
    int type;
    int64_t count;
    std::vector<int32_t> entries;
    std::string expected;
  };
  const Case cases[] = {
      {TensorProto::INT8, 2, {-1, 2}, "\xFF\x02"},
      {TensorProto::BOOL, 2, {1, 0}, "\1\0"s},
      {TensorProto::INT32, 1, {-2}, "\xFE\xFF\xFF\xFF"},
      {TensorProto::FLOAT16, 2, {0x3C01, 0xC002}, "\x01\x3C\x02\xC0"},
      {TensorProto::FLOAT8E5M2, 1, {0xBC}, "\xBC"},
      {TensorProto::INT4, 3, {0xF1, 0x03}, "\xF1\x03"},
      {TensorProto::UINT2, 5, {0xE4, 0x01}, "\xE4\x01"},
      {TensorProto::FLOAT6E2M3, 5, {0x01, 0x3F, 0x01, 0x3F, 0x15}, "\xC1\x1F\xFC\x15"},
      {TensorProto::FLOAT, 0, {}, ""},
      {TensorProto::STRING, 3, {}, ""},
  };
  for (const auto& [type, count, entries, expected] : cases) {
    TensorProto given = tensor(type, {count});
    given.mutable_int32_data()->Add(entries.begin(), entries.end());
    EXPECT_EQ(bytes_in(model_of(given)), expected) << type;
  }

  TensorProto scalar = tensor(TensorProto::FLOAT, {});
  scalar.add_float_data(-2);
  scalar.add_double_data(-2);
  scalar.add_int64_data(-2);
  scalar.add_uint64_data(0x01020304);
  for (const auto& [type, expected] : {std::pair{TensorProto::FLOAT, "\0\0\0\xC0"s},
                                       {TensorProto::DOUBLE, "\0\0\0\0\0\0\0\xC0"s},
                                       {TensorProto::INT64, "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF"},
                                       {TensorProto::UINT32, "\4\3\2\1"},
                                       {TensorProto::UINT64, "\4\3\2\1\0\0\0\0"s}}) {
    scalar.set_data_type(type);
    EXPECT_EQ(bytes_in(model_of(scalar)), expected) << type;
  }
}

TEST(Tensors, LargeOnesAreViewsOfTheFile) {
  TensorProto listed = tensor(TensorProto::FLOAT, {1000});
  listed.mutable_float_data()->Resize(1000, 1.5F);
  for (const TensorProto& given :
       {listed, tensor(TensorProto::FLOAT, {1000}, std::string(4000, 'x'))}) {
    const Bytes file = Bytes::holding(model_of(given).SerializeAsString());
    const Bytes data = first_constant(import_onnx_bytes(file, "m", {})).bytes;
    EXPECT_EQ(data.owner, file.owner);
    EXPECT_EQ(data.text().substr(3996), given.raw_data().empty() ? "\0\0\xC0\x3F"s : "xxxx");
  }
}

TEST(Tensors, WrongSizesAreRefused) {
  EXPECT_THAT(refusal(model_of(tensor(TensorProto::FLOAT, {2}, "1234"))),
              HasSubstr("tensor 'w': it has 4 bytes of float32 data, but its shape needs 8"));
  EXPECT_THAT(refusal(model_of(tensor(TensorProto::FLOAT, {int64_t{1} << 40}))),
              HasSubstr("0 bytes"));
  EXPECT_THAT(refusal(model_of(tensor(TensorProto::FLOAT, {-1}))), HasSubstr("length -1"));
  EXPECT_THAT(
      refusal(model_of(tensor(TensorProto::FLOAT, {0, int64_t{1} << 32, int64_t{1} << 32}))),
      HasSubstr("impossibly large"));
  EXPECT_THAT(refusal(model_of(tensor(99, {}))), HasSubstr("number 99"));
  TensorProto segmented = tensor(TensorProto::UINT8, {4});
  segmented.mutable_segment()->set_end(4);
  EXPECT_THAT(refusal(model_of(segmented)), HasSubstr("segments"));
}

TEST(Tensors, ConstantNodesComeInEveryForm) {
  AttributeProto value = attribute("value", 1);
  value.set_f(-2);
  value.add_floats(-2);
  value.add_ints(2);
  value.add_strings("a");
  *value.mutable_t() = tensor(TensorProto::UINT8, {1, 2}, "ab");
  const std::pair<AttributeProto::AttributeType, std::tuple<ElementType, size_t, std::string>>
      cases[] = {
          {AttributeProto::TENSOR, {ElementType::kU8, 2, "ab"}},
          {AttributeProto::FLOAT, {ElementType::kF32, 0, "\0\0\0\xC0"s}},
          {AttributeProto::FLOATS, {ElementType::kF32, 1, "\0\0\0\xC0"s}},
          {AttributeProto::INT, {ElementType::kI64, 0, "\1\0\0\0\0\0\0\0"s}},
          {AttributeProto::INTS, {ElementType::kI64, 1, "\2\0\0\0\0\0\0\0"s}},
          {AttributeProto::STRING, {ElementType::kString, 0, ""}},
          {AttributeProto::STRINGS, {ElementType::kString, 1, ""}},
      };
  for (const auto& [form, expected] : cases) {
    value.set_type(form);
    const TensorData data =
        first_constant(imported(model(graph({}, {node("Constant", {}, {"k"}, {value})}, {"k"}))));
    EXPECT_EQ(std::tuple(data.type, data.shape.size(), std::string(data.bytes.text())), expected);
  }
}

TEST(Tensors, SparseOnesBecomeDense) {
  const auto sparse = [](const std::vector<int64_t>& shape, const std::vector<int64_t>& indices,
                         int64_t rows = 2) {
    proto::ModelProto made = model(graph({}, {}, {"w"}));
    proto::SparseTensorProto& weight = *made.mutable_graph()->add_sparse_initializer();
    weight.add_dims(rows);
    weight.add_dims(3);
    *weight.mutable_values() = tensor(TensorProto::UINT8, {2}, "ab");
    *weight.mutable_indices() = tensor(TensorProto::INT64, shape);
    weight.mutable_indices()->mutable_int64_data()->Add(indices.begin(), indices.end());
    return made;
  };
  EXPECT_EQ(bytes_in(sparse({2}, {1, 5})), "\0a\0\0\0b"s);
  EXPECT_EQ(bytes_in(sparse({2, 2}, {0, 1, 1, 2})), "\0a\0\0\0b"s);
  EXPECT_THAT(refusal(sparse({2}, {1, 6})), HasSubstr("index 6 is out of range"));
  EXPECT_THAT(refusal(sparse({2, 2}, {0, 1, 1, -1})), HasSubstr("index -1 is out of range"));
  EXPECT_THAT(refusal(sparse({1}, {1})), HasSubstr("do not match"));
  EXPECT_THAT(refusal(sparse({2}, {1, 5}, int64_t{1} << 40)), HasSubstr("2 GiB"));
}

class ExternalTensors : public testing::Test {
 protected:
  ExternalTensors() {
    write_into(root(), "model/data", "0123456789");
    write_into(root(), "model-two/data", "not yours");
  }

  const std::string& root() const { return folder_.path(); }

  static std::string serialised(const std::map<std::string, std::string>& entries) {
    TensorProto weight = tensor(TensorProto::UINT8, {4});
    weight.set_data_location(TensorProto::EXTERNAL);
    for (const auto& [key, value] : entries) {
      proto::StringStringEntryProto& entry = *weight.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    return model_of(weight).SerializeAsString();
  }

  /// The weight's bytes, or the error.
  std::string read(const std::string& name) const try {
    return std::string(first_constant(import_onnx_file(root() + "/" + name, {})).bytes.text());
  } catch (const Error& error) {
    return error.what();
  }

  std::string read_with(const std::map<std::string, std::string>& entries) const {
    write_into(root(), "model/m.onnx", serialised(entries));
    return read("model/m.onnx");
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(ExternalTensors, AreReadWithinTheirFile) {
  EXPECT_EQ(read_with({{"location", "data"}}), "0123");
  EXPECT_EQ(read_with({{"location", "./data"}, {"offset", "6"}, {"length", "4"}}), "6789");
  EXPECT_THAT(read_with({{"location", "data"}, {"offset", "7"}}), HasSubstr("has only 10"));
  EXPECT_THAT(read_with({{"location", "data"}, {"offset", "18446744073709551615"}}),
              HasSubstr("has only 10"));
  EXPECT_THAT(read_with({{"location", "data"}, {"offset", "-1"}}), HasSubstr("offset '-1'"));
  EXPECT_THAT(read_with({{"location", "data"}, {"length", "5"}}), HasSubstr("needs 4"));
  EXPECT_THAT(read_with({{"location", "absent"}}),
              HasSubstr("cannot find its external data 'absent'"));
  EXPECT_THAT(read_with({}), HasSubstr("no valid location"));
  EXPECT_THAT(read("absent.onnx"), HasSubstr("absent.onnx': No such file"));
  EXPECT_THAT(refusal(serialised({{"location", "data"}})), HasSubstr("give the model's path"));
}

TEST_F(ExternalTensors, StayInTheModelsFolder) {
  fs::create_symlink("../model-two/data", root() + "/model/link");
  fs::create_symlink("../model-two", root() + "/model/folder");
  for (const std::string& location : Names{"../model-two/data", "a/../../model-two/data",
                                           root() + "/model-two/data", "link", "folder/data"}) {
    EXPECT_THAT(read_with({{"location", location}}), HasSubstr("outside the model's folder"))
        << location;
  }
}

TEST_F(ExternalTensors, MayBeLinksInAHubCache) {
  write_into(root(), "blobs/1", serialised({{"location", "m.onnx_data"}}));
  write_into(root(), "blobs/2", "abcd");
  fs::create_directories(root() + "/snapshots/main");
  fs::create_symlink("../../blobs/1", root() + "/snapshots/main/m.onnx");
  fs::create_symlink("../../blobs/2", root() + "/snapshots/main/m.onnx_data");
  EXPECT_EQ(read("snapshots/main/m.onnx"), "abcd");
}

TEST(Tensors, MayPassProtobufsSizeLimit) {
  // The file ends in the weight's data, which is a hole: raw_data in a tensor in a second graph
  // field, which protobuf merges into the first.
  constexpr int64_t kSize = int64_t{5} << 30;
  const auto opening = [](char field, const std::string& start) {
    uint8_t length[10];
    uint8_t* end =
        google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(start.size() + kSize, length);
    return static_cast<char>(field << 3 | 2) + std::string(length, end) + start;
  };
  const std::string head =
      model(graph({}, {}, {"w"})).SerializeAsString() +
      opening(7,
              opening(5, tensor(TensorProto::UINT8, {kSize}).SerializeAsString() + opening(9, "")));
  const TemporaryFolder folder;
  write_into(folder.path(), "m.onnx", head);
  fs::resize_file(folder.path() + "/m.onnx", head.size() + kSize);
  const TensorData data = first_constant(import_onnx_file(folder.path() + "/m.onnx", {}));
  EXPECT_THAT(data.shape, ElementsAre(kSize));
  EXPECT_EQ(data.bytes.view.size(), kSize);
}

}  // namespace
}  // namespace om2
