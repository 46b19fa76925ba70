"""Seeded random JSON Schemas, each with a value that satisfies it."""

import random

CHARACTERS = 'ab Z9"\\/\n\t\x00\x7fé漢🙂{}[],:<'
PATTERNS = {
    r"^[A-Z]{2}-\d{3,5}$": "AB-1234",
    r"^(?:cat|dog)s?( and \w+)*$": "cats and mice",
    r'^[^\s"]{1,6}\.(png|jpe?g)$': "é\\.jpeg",
    r"^.?@": "a@b",
}


class Maker:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.definitions = {}

    def text(self, length):
        return "".join(self.rng.choices(CHARACTERS, k=length))

    def some(self, **keywords):
        return {key: value for key, value in keywords.items() if self.rng.random() < 0.5}

    def bounded(self, kind, value, step):
        low, high = (value + sign * step * self.rng.choice([0, 1, 7, 1234]) for sign in (-1, 1))
        bounds = self.some(
            minimum=low, maximum=high, exclusiveMinimum=low - step, exclusiveMaximum=high + step
        )
        return {"type": kind} | bounds, value

    def integer(self, _):
        return self.bounded("integer", self.rng.randint(-999, 999) // self.rng.choice([1, 99]), 1)

    def number(self, _):
        value = round(self.rng.uniform(-50, 50), self.rng.randrange(4)) or 0.0
        return self.bounded("number", value, self.rng.choice([0.001, 0.1, 2.5]))

    def string(self, _):
        length = self.rng.randrange(6)
        bounds = self.some(minLength=max(0, length - 1), maxLength=length + self.rng.randrange(3))
        return {"type": "string"} | bounds, self.text(length)

    def pattern(self, _):
        pattern, value = self.rng.choice(list(PATTERNS.items()))
        return {"type": "string", "pattern": pattern}, value

    def simple(self, _):
        cases = ("boolean", True), ("null", None), (["string", "null"], None), ("object", {"a": []})
        kind, value = self.rng.choice(cases)
        return {"type": kind}, value

    def listed(self, depth):
        values = [self.make(depth - 1)[1] for _ in range(self.rng.randint(1, 4))]
        return self.rng.choice([{"enum": values}, {"const": values[-1]}]), values[-1]

    def array(self, depth):
        leading = [self.make(depth - 1) for _ in range(self.rng.choice([0, 0, 2]))]
        item, value = self.make(depth - 1)
        values = [each for _, each in leading] + [value] * self.rng.randrange(3)
        schema = {"type": "array", "items": item}
        if leading:
            schema["prefixItems"] = [each for each, _ in leading]
        count = len(values)
        return schema | self.some(minItems=max(0, count - 1), maxItems=count + 1), values

    def object(self, depth):
        names = [self.text(2).replace("\0", "") + str(n) for n in range(self.rng.randrange(4))]
        fields = {name: self.make(depth - 1) for name in names}
        required = [name for name in names if self.rng.random() < 0.6]
        value = {n: fields[n][1] for n in names if n in required or self.rng.random() < 0.5}
        properties = {name: schema for name, (schema, _) in fields.items()}
        schema = {"type": "object", "properties": properties, "required": required}
        if self.rng.random() < 0.3:
            schema["additionalProperties"], value["more"] = self.make(depth - 1)
            return schema, value
        return schema | self.some(additionalProperties=False), value

    def union(self, depth):
        branches = [self.make(depth - 1) for _ in range(self.rng.randint(1, 3))]
        return {"anyOf": [schema for schema, _ in branches]}, self.rng.choice(branches)[1]

    def define(self, schema, value):
        name = f"d{len(self.definitions)}"
        self.definitions[name] = schema
        return {"$ref": f"#/$defs/{name}"}, value

    def reference(self, depth):
        schema, value = self.define(*self.make(depth - 1))
        return self.rng.choice([schema, {"allOf": [schema]}]), value

    def tree(self, depth):
        leaf, value = self.make(depth - 1)
        node = {"type": "object", "required": ["leaf", "next"]}
        itself, _ = self.define(node, None)
        node["properties"] = {"leaf": leaf, "next": {"anyOf": [itself, {"type": "null"}]}}
        return itself, {"leaf": value, "next": {"leaf": value, "next": None}}

    def make(self, depth):
        kinds = [self.integer, self.number, self.string, self.pattern, self.simple]
        if depth > 0:
            kinds += [self.listed, self.reference, self.tree]
            kinds += [self.array, self.object, self.union] * 3
        schema, value = self.rng.choice(kinds)(depth)
        return schema | self.some(title="T", description="D", default=None), value


def random_schema(seed, root_object=False):
    maker = Maker(seed)
    schema, value = maker.object(3) if root_object else maker.make(3)
    return schema | {"$defs": maker.definitions}, value
