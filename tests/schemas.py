"""The JSON Schemas of the lab file and of profiles, made from the models."""

from pydantic.json_schema import GenerateJsonSchema

from jetbuild.config.lab import LabFile
from jetbuild.config.options import Options
from jetbuild.config.profile import Profile


class ForToml(GenerateJsonSchema):
    """TOML has no null, and its editors know drafts up to 7."""

    schema_dialect = "http://json-schema.org/draft-07/schema#"

    def generate(self, schema, mode="validation"):
        made = super().generate(schema, mode)
        definitions = made.pop("$defs")
        return {"$schema": self.schema_dialect} | made | {"definitions": definitions}

    def nullable_schema(self, schema):
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema):
        made = super().default_schema(schema)
        if not isinstance(made.get("default"), str | int | float):
            made.pop("default", None)
        return made

    def dict_schema(self, schema):
        made = super().dict_schema(schema)
        return made | {"additionalProperties": False} if "patternProperties" in made else made

    def field_title_should_be_set(self, schema):
        return False


def _schema(model):
    made = model.model_json_schema(schema_generator=ForToml, ref_template="#/definitions/{model}")
    for table in (made, *made["definitions"].values()):
        for key in table["properties"].values():
            if "$ref" in key and len(key) > 1:  # draft 7 ignores whatever stands beside a $ref
                key["allOf"] = [{"$ref": key.pop("$ref")}]
    return made


def profile():
    return _schema(Profile)


def lab():
    made = _schema(LabFile)
    for table in made["definitions"].values():
        for name, field in Options.model_fields.items():
            key = field.alias or name
            setting = table["properties"][key]
            del setting["flag"]
            table["properties"].setdefault(name, setting | {"description": f"The same as `{key}`."})
    return made
