#include <random>

#include "import/builders.h"

namespace om2 {
namespace {

using proto::TensorProto;
using testing::HasSubstr;

proto::NodeProto branch(const Nodes& nodes, const std::string& result, const std::string& output) {
  return node("If", {"c"}, {output}, {attribute("g", graph({}, nodes, {result}))});
}

TEST(Graphs, ComeOutInOrderWithEveryNameResolved) {
  struct Case {
    const char* why;
    proto::GraphProto graph;
    const char* expected;
  };
  const Case cases[] = {
      {"unsorted", graph({"x"}, {node("B", {"t"}, {"y"}), node("A", {"x"}, {"t"})}, {"y"}),
       "x |  | t=A(x) y=B(t) | y"},
      {"a valid order stays",
       graph({"x"},
             {node("A", {"x"}, {"a"}), node("B", {"x"}, {"b"}), node("C", {"b", "a"}, {"y"})},
             {"y"}),
       "x |  | a=A(x) b=B(x) y=C(b,a) | y"},
      {"dead nodes", graph({"x"}, {node("A", {"x"}, {"a"}), node("B", {"a"}, {"b"})}, {"x"}),
       "x |  |  | x"},
      {"a name is written twice",
       graph({"x"}, {node("A", {"x"}, {"x"}), node("B", {"x"}, {"x"})}, {"x"}),
       "x |  | x'=A(x) x''=B(x') | x''"},
      {"ports listed twice", graph({"x", "x"}, {node("A", {"x"}, {"y"})}, {"y", "y"}),
       "x |  | y=A(x) | y,y"},
      {"omitted in mid-list", graph({"x"}, {node("A", {"x", "", "x"}, {"", "y"})}, {"y"}),
       "x |  | -,y=A(x,-,x) | y"},
      {"a branch gives a later outer value",
       graph({"c"}, {branch({}, "t", "y"), node("A", {"c"}, {"t"})}, {"y"}),
       "c |  | t=A(c) y=If(c){g:  |  |  | t} | y"},
      {"an unsorted branch uses the name of its If's result",
       graph({"c"}, {branch({node("B", {"y"}, {"z"}), node("A", {"c"}, {"y"})}, "z", "y")}, {"y"}),
       "c |  | y=If(c){g:  |  | y'=A(c) z=B(y') | z} | y"},
      {"a branch shadows what it reads",
       graph({"c"}, {branch({node("A", {"c"}, {"c"})}, "c", "y")}, {"y"}),
       "c |  | y=If(c){g:  |  | c'=A(c) | c'} | y"},
      {"read two levels down",
       graph({"c"},
             {node("Constant", {}, {"k"}, {attribute("value_int", 1)}),
              branch({branch({}, "k", "z")}, "z", "y")},
             {"y"}),
       "c | k | y=If(c){g:  |  | z=If(c){g:  |  |  | k} | z} | y"},
      {"read only by a dead node of a branch",
       graph({"c"}, {node("A", {"c"}, {"t"}), branch({node("B", {"t"}, {"u"})}, "c", "y")}, {"y"}),
       "c |  | y=If(c){g:  |  |  | c} | y"},
  };
  for (const auto& [why, given, expected] : cases)
    EXPECT_EQ(outline(model(given)), expected) << why;
}

TEST(Graphs, WeightsAreNotInputs) {
  proto::GraphProto given =
      graph({"x", "w", "unused"}, {node("Add", {"x", "w"}, {"y"})}, {"y", "w"});
  *given.add_initializer() = tensor(TensorProto::UINT8, {1}, "a");
  *given.add_initializer() = tensor(TensorProto::COMPLEX64, {1});
  given.mutable_initializer(1)->set_name("unused");
  EXPECT_EQ(outline(model(given)), "x | w | y=Add(x,w) | y,w");
}

TEST(Graphs, BrokenOnesAreRefusedByName) {
  EXPECT_THAT(refusal(model(graph({}, {node("A", {"b"}, {"a"}), node("B", {"a"}, {"b"})}, {"a"}))),
              HasSubstr("'m.onnx': node 'a' (A) depends on its own result"));
  EXPECT_THAT(refusal(model(graph({"c"}, {branch({}, "y", "y")}, {"y"}))), HasSubstr("cycle"));
  EXPECT_THAT(refusal(model(graph({}, {node("A", {"ghost"}, {"a"})}, {"a"}))),
              HasSubstr("node 'a' (A): no node, input or weight defines the value 'ghost'"));
  EXPECT_THAT(refusal(model(graph({"x"}, {}, {}))), HasSubstr("no outputs"));
  EXPECT_THAT(refusal(model(graph({}, {node("Constant", {}, {"k"})}, {"k"}))),
              HasSubstr("one value"));
  EXPECT_THAT(refusal(model(graph({}, {node("A", {}, {"a"}, {reference("p", "q")})}, {"a"}))),
              HasSubstr("outside any function"));
}

TEST(Graphs, MayBeLongButNotEndlesslyDeep) {
  constexpr int kLength = 100'000;
  proto::GraphProto chain = graph({"0"}, {}, {std::to_string(kLength)});
  for (int i = kLength; i > 0; --i)
    *chain.add_node() = node("A", {std::to_string(i - 1)}, {std::to_string(i)});
  EXPECT_EQ(imported(model(chain)).graph.nodes.front().name, "1");

  const auto nested = [](int depth) {
    proto::NodeProto inner = node("A", {"c"}, {"y"});
    for (int i = 0; i < depth; ++i) inner = branch({inner}, "y", "y");
    return model(graph({"c"}, {inner}, {"y"}));
  };
  EXPECT_EQ(refusal(nested(64)), "accepted");
  EXPECT_THAT(refusal(nested(65)), HasSubstr("64 deep"));
  EXPECT_THAT(refusal(nested(150)), HasSubstr("64 deep"));
}

TEST(Graphs, DeclaredTypesAreReadLeniently) {
  proto::ModelProto given = model(graph({"x"}, {}, {"x"}));
  proto::TypeProto& type = *given.mutable_graph()->mutable_input(0)->mutable_type();
  auto& element = *type.mutable_optional_type()
                       ->mutable_elem_type()
                       ->mutable_sequence_type()
                       ->mutable_elem_type()
                       ->mutable_tensor_type();
  element.set_elem_type(TensorProto::FLOAT16);
  for (const int extent : {3, -1, 0}) element.mutable_shape()->add_dim()->set_dim_value(extent);
  element.mutable_shape()->add_dim()->set_dim_param("2");
  const OnnxGraph result = imported(given).graph;
  using testing::FieldsAre;
  const auto axes = testing::ElementsAre(FieldsAre(3, ""), FieldsAre(std::nullopt, ""),
                                         FieldsAre(0, ""), FieldsAre(std::nullopt, "2"));
  EXPECT_THAT(result.inputs[0].type,
              FieldsAre(ValueKind::kSequence, true, ElementType::kF16, testing::Optional(axes)));
  EXPECT_FALSE(result.outputs[0].type.element || result.outputs[0].type.axes);

  for (int i = 0; i < 29; ++i) element.mutable_shape()->add_dim();
  EXPECT_THAT(refusal(given), HasSubstr("input 'x': it has 33 axes"));
  element.set_elem_type(TensorProto::COMPLEX128);
  EXPECT_THAT(refusal(given), HasSubstr("complex numbers are not supported"));
  type.mutable_map_type();
  EXPECT_THAT(refusal(given), HasSubstr("maps are not supported"));
  type.mutable_sparse_tensor_type();
  EXPECT_THAT(refusal(given), HasSubstr("sparse inputs"));
}

TEST(Graphs, KeepOpsetsAndMetadata) {
  proto::ModelProto given = model(graph({}, {node("A", {}, {"a"})}, {"a"}));
  given.mutable_opset_import(0)->set_domain("ai.onnx");
  given.set_producer_name("maker");
  given.add_metadata_props()->set_key("key");
  const OnnxModel result = imported(given);
  EXPECT_EQ(result.graph.nodes[0].opset, 18);
  EXPECT_EQ(result.origin.at("producer_name"), "maker");
  EXPECT_TRUE(result.properties.contains("key"));
  given.clear_opset_import();
  EXPECT_THAT(refusal(given), HasSubstr("no ONNX opset"));
  given.set_ir_version(2);
  EXPECT_EQ(imported(given).graph.nodes[0].opset, 1);
}

proto::ModelProto nested_calls() {
  proto::FunctionProto inner =
      function("inner", {"c", "b"},
               {branch({node("A", {"c", "b"}, {"t"},
                             {reference("p", "p"), reference("q", "q"), reference("r", "r")})},
                       "t", "u")},
               {"u"});
  *inner.add_attribute_proto() = attribute("p", 1);
  *inner.add_attribute_proto() = attribute("q", 2);
  inner.add_opset_import()->set_version(13);
  const auto outer = function(
      "outer", {"a"},
      {node("inner", {"a"}, {"v"}, {reference("p", "given"), reference("q", "absent")})}, {"v"});
  return model(graph({"x"}, {node("outer", {"x"}, {"y"}, {attribute("given", 7)})}, {"y"}),
               {outer, inner});
}

TEST(Functions, NestAndPassAttributesIntoSubgraphs) {
  EXPECT_EQ(outline(nested_calls()),
            "x |  | y''=If(x){g:  |  | y/v/t=A(x,-){p: 7}{q: 2} | y/v/t} "
            "y'=Identity(y'') y=Identity(y') | y");
  const OnnxNode first = imported(nested_calls()).graph.nodes[0];
  EXPECT_EQ(first.name, "y/v/u");
  EXPECT_EQ(first.opset, 13);
}

TEST(Functions, AGraphArgumentSeesTheCallersNames) {
  const auto callee = function(
      "f", {"c"}, {node("A", {"c"}, {"x"}), node("If", {"c"}, {"r"}, {reference("g", "body")})},
      {"r"});
  const auto call = node("f", {"c"}, {"y"}, {attribute("body", graph({}, {}, {"x"}))});
  EXPECT_EQ(outline(model(graph({"c", "x"}, {call}, {"y"}), {callee})),
            "c,x |  | y'=If(c){g:  |  |  | x} y=Identity(y') | y");
}

TEST(Functions, AreChosenByOverloadAndYieldToBuiltIns) {
  proto::ModelProto given =
      model(graph({"x"}, {node("f", {"x"}, {"y"}), node("built_in", {"y"}, {"z"})}, {"z"}),
            {function("f", {"a"}, {node("B", {"a"}, {"b"})}, {"b"}),
             function("f", {"a"}, {}, {"a"}), function("built_in", {"a"}, {}, {"a"})});
  given.mutable_functions(0)->set_overload("second");
  EXPECT_EQ(outline(given), "x |  | y=Identity(x) z=built_in(y) | z");
  given.mutable_graph()->mutable_node(0)->set_overload("second");
  EXPECT_EQ(outline(given), "x |  | y'=B(x) y=Identity(y') z=built_in(y) | z");
}

TEST(Functions, CannotRecurseOrExplode) {
  const auto calling = [](const std::string& name, const std::string& callee) {
    return function(name, {"a"}, {node(callee, {"a"}, {"b"}), node(callee, {"b"}, {"c"})}, {"c"});
  };
  const proto::GraphProto top = graph({"x"}, {node("f0", {"x"}, {"y"})}, {"y"});
  EXPECT_THAT(refusal(model(top, {calling("f0", "f1"), calling("f1", "f0")})),
              HasSubstr("calls itself"));
  EXPECT_THAT(refusal(model(top, {function("f0", {}, {}, {})})), HasSubstr("more inputs"));
  std::vector<proto::FunctionProto> doubling(40);
  for (int i = 0; i < 40; ++i)
    doubling[i] = calling("f" + std::to_string(i), "f" + std::to_string(i + 1));
  EXPECT_THAT(refusal(model(top, doubling)), HasSubstr("1000000 nodes"));
}

TEST(Files, OfOtherKindsAreRecognised) {
  using namespace std::string_literals;
  const std::pair<std::string, const char*> cases[] = {
      {"", "the file is empty"},
      {"hello, world\n", "not an ONNX model"},
      {"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"},
      {"PK\3\4\0\0model/data.pkl"s, "PyTorch"},
      {"PK\3\4\0\0data/constants/0"s, ".om2"},
      {"\x40\1\0\0\0\0\0\0{\"a\":"s, "safetensors"},
      {"<!doctype html>", "web page"},
  };
  for (const auto& [bytes, expected] : cases) EXPECT_THAT(refusal(bytes), HasSubstr(expected));
}

TEST(Files, DamagedAnywhereGiveAModelOrAnError) {
  proto::ModelProto whole = nested_calls();
  *whole.mutable_graph()->add_initializer() = tensor(TensorProto::INT16, {2, 1}, "abcd");
  whole.mutable_graph()->add_output()->set_name("w");
  const std::string bytes = whole.SerializeAsString();
  for (size_t size = 1; size <= whole.graph().ByteSizeLong(); ++size) {
    EXPECT_THAT(refusal(bytes.substr(0, size)), HasSubstr("truncated"));
  }
  std::mt19937 random(1);
  for (int trial = 0; trial < 20'000; ++trial) {
    std::string damaged = bytes;
    for (int i = 0; i <= trial % 3; ++i)
      damaged[random() % bytes.size()] = static_cast<char>(random() >> random() % 32);
    const std::string message = refusal(damaged);
    ASSERT_TRUE(message == "accepted" || message.starts_with("'m.onnx': ")) << message;
  }
}

}  // namespace
}  // namespace om2
