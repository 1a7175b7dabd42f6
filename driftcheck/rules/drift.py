"""Rules that compare a reference with a candidate."""

from driftcheck.rules.rule import Rule

_READ = "Read both sides. If the candidate is right, add an ignore with the reason."
_NOTHING = "Nothing needs doing."

SCHEMA = (
    Rule(
        "preserve-unknown-fields-lost",
        "pruned",
        "The candidate prunes an object that the reference leaves free-form. The server drops its fields and reports "
        "success. Often the copy was made from files that the project patches before a release.",
    ),
    Rule(
        "field-missing",
        "pruned",
        "The candidate lacks a field, so the server drops it and all below it. Usually the copy is from an older "
        "release.",
    ),
    Rule("map-lost", "pruned", "The candidate lacks `additionalProperties`, so the entries of a map are dropped."),
    Rule(
        "map-values-pruned",
        "pruned",
        "`additionalProperties: true` keeps a map's keys, but drops every field inside its values.",
    ),
    Rule(
        "embedded-resource-prunes",
        "pruned",
        "`x-kubernetes-embedded-resource` differs, and with it which parts of `apiVersion`, `kind` and `metadata` "
        "are kept.",
    ),
    Rule("null-dropped", "pruned", "A field is no longer `nullable`, so an explicit null is removed."),
    Rule("type-narrowed", "rejected", "The candidate's type excludes values that the reference accepts."),
    Rule("enum-narrowed", "rejected", "The candidate's `enum` lacks values that the reference accepts."),
    Rule(
        "bound-narrowed",
        "rejected",
        "A minimum, maximum, length, count or `multipleOf` is tighter. A CEL rule such as `self <= 5` counts as the "
        "bound that it states.",
    ),
    Rule(
        "pattern-narrowed",
        "rejected",
        "There is a string that the reference accepts and the candidate's `pattern` does not match.",
    ),
    Rule(
        "format-narrowed",
        "rejected",
        "The candidate has a stricter string `format`, among those that the server enforces.",
    ),
    Rule(
        "junctor-narrowed",
        "rejected",
        "There is a value that the reference accepts and the candidate's `allOf`, `anyOf`, `oneOf` or `not` refuses.",
    ),
    Rule("cel-narrowed", "rejected", "The candidate's CEL rules ask for all that the reference's do, and more."),
    Rule(
        "required-added",
        "rejected",
        "The candidate requires a field that is optional in the reference and has no default.",
    ),
    Rule(
        "required-default-lost",
        "rejected",
        "A required field lost its default, so objects that relied on it are refused.",
    ),
    Rule(
        "default-breaks-constraint",
        "rejected",
        "A default breaks its own schema, or was added or lost in an object whose size or junctors then refuse it.",
    ),
    Rule(
        "required-field-missing",
        "rejected",
        "The candidate requires a field that it does not declare. The field is pruned, then missed.",
    ),
    Rule(
        "fields-forbidden",
        "rejected",
        "The candidate has `additionalProperties: false`, which refuses fields instead of dropping them.",
    ),
    Rule(
        "embedded-resource-added",
        "rejected",
        "`x-kubernetes-embedded-resource` makes the server demand `apiVersion` and `kind`.",
    ),
    Rule(
        "null-refused",
        "rejected",
        "A list item or a required field is no longer `nullable`, so an explicit null is refused.",
    ),
    Rule("list-type-narrowed", "rejected", "A list became a set or a map, which refuses repeated items."),
    Rule("list-keys-narrowed", "rejected", "A list map lost a key, so items that differ only in it count as repeats."),
    Rule("list-key-default-changed", "rejected", "A list key has another default, so other items count as repeats."),
    Rule(
        "pattern-changed",
        "unknown",
        "The patterns differ, and use a construct or a size for which no comparison is made.",
        _READ,
    ),
    Rule(
        "junctor-changed",
        "unknown",
        "A junctor differs. No value was found that it refuses, nor a proof that there is none.",
        _READ,
    ),
    Rule(
        "cel-changed",
        "unknown",
        "Each side has a CEL clause that does not follow from the other's. CEL is not run.",
        _READ,
    ),
    Rule(
        "keyword-unrecognised",
        "unknown",
        "An `x-kubernetes-` keyword or a key of the spec that driftcheck does not know differs.",
        _READ,
    ),
    Rule(
        "list-keys-changed",
        "altered",
        "A list map has other keys. Server-side apply then adds items that it would have merged.",
        always_fails=True,
    ),
    Rule(
        "list-type-changed",
        "altered",
        "Server-side apply merges a list differently, so one writer can overwrite another's items.",
    ),
    Rule(
        "map-type-changed",
        "altered",
        "`x-kubernetes-map-type` differs, so server-side apply merges or replaces an object differently.",
    ),
    Rule("default-changed", "altered", "An object that omits the field is stored with another value, or with none."),
    Rule(
        "null-defaulted",
        "altered",
        "`nullable` differs on a field with a default, which replaces a null on one side only.",
    ),
    Rule(
        "field-extra",
        "loosened",
        "The candidate keeps a field that the reference lacks, so the operator probably ignores it.",
    ),
    Rule("other-fields-kept", "loosened", "The candidate keeps undeclared fields, so a misspelt field goes unnoticed."),
    Rule("type-widened", "loosened", "The candidate accepts more types, which the operator may fail to decode."),
    Rule("enum-widened", "loosened", "The candidate accepts values outside the reference's `enum`."),
    Rule("bound-widened", "loosened", "A minimum, maximum, length, count or `multipleOf` is looser or gone."),
    Rule("pattern-widened", "loosened", "The candidate's `pattern` matches more strings, or is gone."),
    Rule("format-widened", "loosened", "The candidate's string `format` is looser or gone."),
    Rule("junctor-widened", "loosened", "The candidate's `allOf`, `anyOf`, `oneOf` or `not` is looser or gone."),
    Rule("cel-widened", "loosened", "The candidate's CEL rules follow from the reference's, and ask for less."),
    Rule("required-removed", "loosened", "A field that the reference requires can be left out."),
    Rule("embedded-resource-removed", "loosened", "An embedded object is no longer checked as a resource."),
    Rule("null-accepted", "loosened", "The candidate accepts or keeps an explicit null that the reference does not."),
    Rule(
        "list-duplicates-accepted",
        "loosened",
        "A list accepts repeated items. It lies in an atomic parent, so merging is unchanged.",
    ),
    Rule(
        "null-handled-differently",
        "hazard",
        "Only an explicit null in a list, a map, an enum or a free-form object is treated differently.",
    ),
    Rule(
        "description-changed",
        "cosmetic",
        "Descriptions, titles or examples differ. One finding counts all those of a version.",
        _NOTHING,
    ),
    Rule(
        "schema-equivalent",
        "cosmetic",
        "The schemas are written differently, but accept and store the same objects.",
        _NOTHING,
    ),
)

DEFINITION = (
    Rule(
        "crd-missing",
        "rejected",
        "The candidate lacks a CRD, so no object of that kind can be created.",
        "Switch it on with `--set`, add it with `driftcheck sync`, or ignore it if another chart ships it.",
    ),
    Rule("version-missing", "rejected", "The candidate does not serve a version that the reference serves."),
    Rule(
        "scope-changed", "rejected", "One side is namespaced and the other is not, so requests go to the wrong address."
    ),
    Rule(
        "names-changed", "rejected", "The kind, plural or group differs, so existing manifests and clients are refused."
    ),
    Rule(
        "scale-subresource-changed",
        "rejected",
        "The scale subresource is missing, or reads other fields, which the server then validates.",
    ),
    Rule("selectable-field-missing", "rejected", "A field selector that works with the reference is refused."),
    Rule(
        "storage-version-prunes",
        "pruned",
        "Another version is stored, and its schema drops fields, whichever version an object was sent in.",
    ),
    Rule(
        "status-subresource-changed",
        "altered",
        "Only one side has the status subresource, so the operator's status writes fail or are ignored.",
        always_fails=True,
    ),
    Rule(
        "conversion-strategy-changed",
        "altered",
        "One side converts between versions with a webhook, and the other only relabels objects. A webhook's "
        "address, port and `caBundle` are not compared. With one version on both sides nothing is converted, and "
        "this is not reported.",
        always_fails=True,
    ),
    Rule(
        "storage-version-changed",
        "altered",
        "Another version is stored, which defaults objects differently or passes them through a webhook.",
    ),
    Rule("scale-selector-changed", "altered", "The scale subresource reports another label selector, or none."),
    Rule("version-extra", "loosened", "The candidate serves a version that the reference does not."),
    Rule("storage-version-keeps-more", "loosened", "Another version is stored, and its schema keeps more fields."),
    Rule("selectable-field-extra", "loosened", "The candidate allows more field selectors."),
    Rule(
        "crd-extra",
        "cosmetic",
        "Only the candidate has this CRD, so it was compared with nothing.",
        "If it comes from another project, add that project to `release`.",
    ),
    Rule(
        "storage-version-equivalent",
        "cosmetic",
        "Another version is stored, with the same fields and defaults.",
        _NOTHING,
    ),
    Rule("unserved-version-differs", "cosmetic", "A version that neither side serves differs.", _NOTHING),
    Rule(
        "presentation-changed",
        "cosmetic",
        "Printer columns, short names, categories, deprecation notices or the like differ.",
        _NOTHING,
    ),
    Rule("metadata-changed", "cosmetic", "The CRD's own labels or annotations differ.", _NOTHING),
)
