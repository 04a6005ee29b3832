#include "graph/plan/plan.h"

#include "support/graphs.h"

namespace graphplace::test {
namespace {

constexpr std::string_view kGraph = R"(
  big VariableV2 shape=[100]
  net/a VariableV2 shape=[2]
  net/b VarHandleOp shape=[3] @/cpu:0
  net/slot VariableV2 shape=[2] loc:@net/a
  network Neg big @/gpu:7
  out Add network net/a)";

Analysis planned(const std::string& plan) {
  return Analysis(
      kGraph, {.plan = plan,
               .cluster = R"({"jobs": {"ps": {"tasks": 2}, "worker": {}}})",
               .meta = "collection_def { key: 'losses' value { node_list { value: 'out:0' } } }"});
}

Analysis scoped(const std::string& scopes) { return planned("{\"scopes\": [" + scopes + "]}"); }

std::string selected(const std::string& selector) {
  const Analysis graph = planned("{}");
  const Plan plan = parse_plan("{\"clear_devices\": " + selector + "}", "plan.json");
  const std::vector<bool> flags = select(plan.clear_devices.value().match, graph.file.model);
  std::string names;
  for (NodeId node = 0; node < graph.typed.graph().size(); ++node) {
    if (flags[node]) names.append(graph.typed.graph().name(node)).append(" ");
  }
  return names;
}

TEST_CASE("selectors") {
  CHECK(selected(R"({"scope": "net"})") == "net/a net/b net/slot ");
  CHECK(selected(R"({"name": ["net?b", "o*"]})") == "net/b out ");
  CHECK(selected(R"({"op": "Variable*", "not": {"scope": "net/"}})") == "big ");
  CHECK(selected(R"({"device": "/device:GPU:*"})") == "network ");
  CHECK(selected(R"({"collection": "losses"})") == "out ");
  CHECK(selected(R"({"upstream_of": {"name": "network"}})") == "big network ");
  CHECK(selected(R"({"min_bytes": 1e2})") == "big ");
  CHECK(selected(R"({"min_bytes": 12})") == "big net/b ");
}

TEST_CASE("scopes nest, and the node's own request is innermost") {
  const Analysis graph = scoped(R"(
    {"device": "/job:worker/gpu:0"},
    {"match": {"scope": "net"}, "device": "/gpu:1"},
    {"match": {"name": "big"}, "device": null})");
  CHECK(graph.request("net/a") == "/job:worker/device:GPU:1");
  CHECK(graph.request("net/b") == "/job:worker/device:CPU:0");
  CHECK(graph.request("net/slot") == graph.request("net/a"));
  CHECK(graph.request("big").empty());
  CHECK(graph.requests.source(graph.id("net/a"), DeviceSpec::kIndex) == "plan.json:3: scopes[1]");
  CHECK(graph.requests.source(graph.id("net/b"), DeviceSpec::kType) == "the file");
  CHECK(spell(graph.requests.diagnostics.warnings).empty());
}

TEST_CASE("actions") {
  CHECK(scoped(R"({"override": "/gpu:0"})").request("network") == "/device:GPU:0");
  CHECK(scoped(R"({"match": {"name": "out"}, "device_of": "network"})").request("out") ==
        "/device:GPU:7");
  CHECK(scoped(R"({"round_robin": ["/task:0", "/task:1"]})").request("network") ==
        "/task:1/device:GPU:7");
  CHECK(scoped(R"({"variable_chooser": {"ps_tasks": 2}})").request("net/a") ==
        "/job:ps/task:1/device:CPU:0");
  const Analysis balanced =
      scoped(R"({"least_loaded": {"devices": ["/gpu:0", "/gpu:1"], "worker_device": "/cpu:0"}})");
  CHECK(balanced.request("net/a") == "/device:GPU:1");
  CHECK(balanced.request("out") == "/device:CPU:0");
}

TEST_CASE("the replica setter takes its tasks from the cluster") {
  const Analysis turns = scoped(R"({"replica_setter": {}})");
  CHECK(turns.request("net/a") == "/job:ps/task:1");
  CHECK(turns.request("net/b") == "/job:ps/task:0/device:CPU:0");
  CHECK(turns.request("out") == "/job:worker");
  CHECK(scoped(R"({"replica_setter": {"strategy": "greedy"}})").request("net/b") ==
        "/job:ps/task:1/device:CPU:0");
  CHECK(scoped(R"({"replica_setter": {"merge_devices": false}})").request("net/b") ==
        "/device:CPU:0");
}

TEST_CASE("clearing and colocating come before the scopes") {
  const Analysis graph = planned(R"({
    "clear_devices": {"op": "Neg"}, "clear_colocation": true,
    "colocate": [{"match": {"name": "out"}, "with": "net/b"}],
    "scopes": [{"round_robin": ["/gpu:0", "/gpu:1", "/gpu:2"]}]})");
  CHECK(graph.request("net/slot") == "/device:GPU:0");
  CHECK(graph.request("network") == "/device:GPU:1");
  CHECK(graph.request("out") == "/device:CPU:0");
}

TEST_CASE("a mistake names its line and key, and the nearest valid one") {
  const auto mistake = [](const std::string& plan) { return refusal([&] { planned(plan); }); };
  CHECK(mistake("{\n\"scope\": []}") ==
        "plan.json:2: scope: unknown key 'scope' | did you mean 'scopes'?");
  CHECK_HAS(
      mistake("{\"scopes\": [\n{\"device\": \"/gup:0\"}]}"),
      "plan.json:2: scopes[0].device: '/gup:0' is not a device | did you mean '/device:GPU:0'?");
  CHECK_HAS(mistake(R"({"colocate": [{"match": {}, "with": "net/slto"}]})"),
            "colocate[0].with: graph has no node 'net/slto' | did you mean 'net/slot'?");
  CHECK_HAS(mistake(R"({"scopes": [{"device_of": "bgi"}]})"), "did you mean 'big'?");
  CHECK_HAS(mistake(R"({"scopes": [{"device": "", "override": ""}]})"), "write two scopes");
  CHECK_HAS(mistake(R"({"scopes": [{"match": {}}]})"), "has no action");
  CHECK_HAS(mistake(R"({"scopes": [{"round_robin": []}]})"), "the list is empty");
  CHECK_HAS(mistake(R"({"scopes": [{"replica_setter": {"strategy": "gredy"}}]})"), "'greedy'?");
  CHECK_HAS(mistake(R"({"version": 2})"), "write 1");
  CHECK_HAS(mistake(R"({"deployment": {"variables": "mirored"}})"), "did you mean 'mirrored'");
  CHECK_HAS(mistake(R"({"deployment": {"ps_job_name": "/job:ps"}})"), "cannot name a job");
  CHECK_HAS(mistake(R"({"partition": [{"match": {}}]})"), "this rule has no size");
}

TEST_CASE("a scope that does nothing says why") {
  const auto warnings = [](const std::string& scopes) {
    return spell(scoped(scopes).requests.diagnostics.warnings);
  };
  CHECK_HAS(warnings(R"({"match": {"scope": "nte"}, "device": "/cpu:0"})"),
            "matches nothing: no node lies under 'nte' | did you mean 'net'?");
  CHECK_HAS(warnings(R"({"match": {"name": ["big", "otu"]}, "device": "/cpu:0"})"),
            "no node is named 'otu' | did you mean 'out'?");
  CHECK_HAS(warnings(R"({"match": {"name": "net"}, "device": "/cpu:0"})"), "is a name scope");
  CHECK_HAS(warnings(R"({"match": {"name": "big", "op": "Neg"}, "device": "/cpu:0"})"),
            "all of its keys");
  CHECK_HAS(warnings(R"({"match": {"name": "net/slot"}, "device": "/cpu:0"})"),
            "changes nothing: its nodes are colocated ('net/slot' with 'net/a')");
  CHECK_HAS(warnings(R"({"match": {"op": "Neg"}, "device": "/cpu:0"})"), "use \"override\"");
  CHECK_HAS(warnings(R"({"device": "/cpu:0"}, {"device": null})"), "hides it");
  CHECK_HAS(warnings(R"({"override": "/task:0"}, {"device": "/task:1"})"),
            "an earlier \"override\"");
  CHECK_HAS(warnings(R"({"replica_setter": {"ps_tasks": 0}})"), "no parameter servers");
  CHECK_HAS(warnings(R"({"replica_setter": {"ps_ops": ["VariableV2"]}})"),
            "add VarHandleOp to ps_ops");
}

}  // namespace
}  // namespace graphplace::test
