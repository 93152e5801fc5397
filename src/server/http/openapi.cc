#include "server/http/openapi.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <google/protobuf/descriptor.pb.h>
#include <nlohmann/json.hpp>

#include "server/cluster/forwarding.h"
#include "server/http/embedded.h"
#include "server/http/exchange.h"
#include "server/http/json.h"
#include "server/http/routes.h"

namespace muster::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::EnumDescriptor;
using Field = google::protobuf::FieldDescriptor;
using Json = nlohmann::ordered_json;
using Shape = ApiRoute::Shape;

// All but the routes, and the schemas of their messages.
constexpr const char* kFrame = R"({
  "openapi": "3.1.0",
  "info": {"title": "Muster", "version": ")" MUSTER_VERSION R"(",
    "description": "An answer leaves out only the fields that are unset. A JOB is an id, or a name meaning the caller's newest job of that name."},
  "security": [{"token": []}],
  "paths": {
    "/healthz": {"get": {"operationId": "CheckHealth", "summary": "Say that the process is alive", "security": [],
      "responses": {"200": {"description": "It is."}}}},
    "/readyz": {"get": {"operationId": "CheckReadiness", "summary": "Say whether the store is loaded and sound", "security": [],
      "responses": {"200": {"description": "It is."}, "503": {"description": "It is not."}}}},
    "/metrics": {"get": {"operationId": "GetMetrics", "summary": "Read the metrics, as Prometheus does",
      "responses": {"200": {"description": "Done.", "content": {"text/plain": {}}}, "default": {"$ref": "#/components/responses/Error"}}}}
  },
  "components": {
    "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
    "parameters": {"partition": {"name": "partition", "in": "query", "schema": {"type": "string", "default": "default"}}},
    "responses": {"Error": {"description": "It was refused, or it failed.",
      "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}}},
    "schemas": {
      "Bytes": {"description": "A string if they are UTF-8.", "oneOf": [{"type": "string"},
        {"type": "object", "required": ["base64"], "properties": {"base64": {"type": "string", "contentEncoding": "base64"}}}]},
      "Error": {"type": "object", "required": ["error"], "properties": {"error": {"type": "object",
        "required": ["code", "message"], "properties": {"code": {"type": "string"}, "message": {"type": "string"}}}}}
    }
  }
})";

template <typename Described>
std::string CommentOf(const Described& described) {
  google::protobuf::SourceLocation location;
  described.GetSourceLocation(&location);
  std::string text = absl::StrReplaceAll(location.leading_comments, {{"\n", " "}});
  absl::RemoveExtraAsciiWhitespace(&text);
  return text;
}

template <typename Described>
Json Commented(Json object, const Described& described) {
  if (const std::string text = CommentOf(described); !text.empty()) object["description"] = text;
  return object;
}

Json Reference(const std::string& name) { return {{"$ref", "#/components/schemas/" + name}}; }

template <typename Type>
std::string SchemaNameOf(const Type& type) {
  return type.full_name().substr(type.file()->package().size() + 1);
}

class Describer {
 public:
  Describer() {
    google::protobuf::FileDescriptorSet files;
    MUSTER_CHECK(files.ParseFromString(std::string(ApiDefinitions())));
    for (const auto& file : files.file()) MUSTER_CHECK(pool_.BuildFile(file) != nullptr);
  }

  std::string Describe() {
    for (const ApiRoute& route : ApiRoutes()) {
      Json operation = OperationOf(route);
      document_["paths"][std::string(route.path)]
               [absl::AsciiStrToLower(std::string(route.method))] = std::move(operation);
    }
    return document_.dump(1) + '\n';
  }

 private:
  // The program's own descriptors have no comments.
  [[nodiscard]] const Descriptor& TypeOf(const google::protobuf::Message& message) const {
    return *pool_.FindMessageTypeByName(message.GetDescriptor()->full_name());
  }

  Json Define(const std::string& name, Json schema) {
    document_["components"]["schemas"][name] = std::move(schema);
    return Reference(name);
  }

  Json SchemaOf(const EnumDescriptor& type) {
    Json names = Json::array();
    std::string text = CommentOf(type);
    for (int i = 0; i < type.value_count(); ++i) {
      const std::string name = JsonNameOf(*type.value(i));
      if (name.empty()) continue;
      names.push_back(name);
      if (const std::string comment = CommentOf(*type.value(i)); !comment.empty())
        text += fmt::format("\n- `{}`: {}", name, comment);
    }
    return Define(SchemaNameOf(type), {{"type", "string"}, {"enum", names}, {"description", text}});
  }

  Json SchemaOf(const Descriptor& type) {
    Json properties = Json::object();
    for (int i = 0; i < type.field_count(); ++i)
      properties[type.field(i)->name()] = Commented(SchemaOf(*type.field(i)), *type.field(i));
    return Define(SchemaNameOf(type),
                  Commented({{"type", "object"}, {"properties", properties}}, type));
  }

  Json SchemaOfOne(const Field& field) {
    switch (field.cpp_type()) {
      case Field::CPPTYPE_INT32: return {{"type", "integer"}, {"format", "int32"}};
      case Field::CPPTYPE_INT64: return {{"type", "integer"}, {"format", "int64"}};
      case Field::CPPTYPE_UINT32:
      case Field::CPPTYPE_UINT64: return {{"type", "integer"}, {"format", "int64"}, {"minimum", 0}};
      case Field::CPPTYPE_DOUBLE:
      case Field::CPPTYPE_FLOAT: return {{"type", "number"}};
      case Field::CPPTYPE_BOOL: return {{"type", "boolean"}};
      case Field::CPPTYPE_ENUM: return SchemaOf(*field.enum_type());
      case Field::CPPTYPE_MESSAGE: return SchemaOf(*field.message_type());
      case Field::CPPTYPE_STRING: break;
    }
    return field.type() == Field::TYPE_BYTES ? Reference("Bytes") : Json{{"type", "string"}};
  }

  Json SchemaOf(const Field& field) {
    if (field.is_map())
      return {{"type", "object"},
              {"additionalProperties", SchemaOfOne(*field.message_type()->map_value())}};
    if (field.is_repeated()) return {{"type", "array"}, {"items", SchemaOfOne(field)}};
    return SchemaOfOne(field);
  }

  void AddParameters(const ApiRoute& route, const Descriptor& type, const std::string& prefix,
                     Json& parameters) {
    for (int i = 0; i < type.field_count(); ++i) {
      const Field& field = *type.field(i);
      const std::string name = prefix + field.name();
      Json parameter = {{"name", name}, {"in", "query"}, {"schema", SchemaOf(field)}};
      if (route.path.contains("{" + name + "}")) {
        parameter.update({{"in", "path"}, {"required", true}});
      } else if (route.HasBody() &&
                 (route.FileField() == nullptr || field.name() == route.FileField()->name())) {
        continue;
      } else if (field.is_map()) {
        parameter.update(
            {{"name", name + ".KEY"}, {"schema", parameter["schema"]["additionalProperties"]}});
      } else if (field.message_type() != nullptr) {
        if (!field.is_repeated())
          AddParameters(route, *field.message_type(), name + ".", parameters);
        continue;
      }
      parameters.push_back(Commented(std::move(parameter), field));
    }
  }

  Json AnswerOf(const ApiRoute& route) {
    const Json body = {{"schema", SchemaOf(TypeOf(route.response))}};
    if (route.shape == Shape::kOne)
      return {{"description", "Done."}, {"content", {{kJsonType, body}}}};
    Json content = {{kEventStreamType, body}};
    if (route.shape == Shape::kLog) content["text/plain"] = Json::object();
    if (route.shape == Shape::kFile) content["application/octet-stream"] = Json::object();
    return {{"description",
             "The schema is that of each event's data. The last event is named `end` or `error`."},
            {"content", content}};
  }

  Json OperationOf(const ApiRoute& route) {
    const Descriptor& request = TypeOf(route.request);
    const google::protobuf::MethodDescriptor& method = FindMethod(request, /*is_stream=*/false);
    Json operation = Commented({{"operationId", method.name()},
                                {"summary", route.summary},
                                {"tags", Json::array({method.service()->name()})}},
                               method);
    AddParameters(route, request, "", operation["parameters"]);
    operation["parameters"].push_back({{"$ref", "#/components/parameters/partition"}});
    if (route.HasBody()) {
      Json& content = operation["requestBody"]["content"];
      content[kJsonType] = {{"schema", SchemaOf(request)}};
      if (route.FileField() != nullptr) content["application/yaml"] = Json::object();
    }
    operation["responses"] = {{"200", AnswerOf(route)},
                              {"default", {{"$ref", "#/components/responses/Error"}}}};
    return operation;
  }

  google::protobuf::DescriptorPool pool_;
  Json document_ = Json::parse(kFrame);
};

}  // namespace

const std::string& OpenApi() {
  static const std::string kDocument = Describer().Describe();
  return kDocument;
}

}  // namespace muster::server
