"""Rules about one side alone."""

from driftcheck.rules.rule import Rule

INVALID = (
    Rule(
        "api-version-unsupported",
        "invalid",
        "The target Kubernetes does not serve the CRD's `apiVersion`. v1beta1 was removed in 1.22.",
        "Use `apiextensions.k8s.io/v1`, or pass the right `--kube-version`.",
    ),
    Rule(
        "value-mistyped",
        "invalid",
        "A value has the wrong type, so the server cannot decode the CRD.",
        "Quote strings that look like numbers or booleans. Give `type` and `items` one value, not a list.",
    ),
    Rule(
        "metadata-invalid",
        "invalid",
        "A label or annotation is not valid, or a Kubernetes-owned group lacks its approval.",
        "Correct the label or annotation that the message names.",
    ),
    Rule(
        "names-invalid",
        "invalid",
        "The name, group, scope or one of `names` is not valid.",
        "Use DNS labels, and name the CRD `PLURAL.GROUP`.",
    ),
    Rule(
        "versions-invalid",
        "invalid",
        "The versions lack a schema, a valid name, or a single storage version.",
        "Give each version a name and a schema, and one of them `storage: true`.",
    ),
    Rule(
        "column-invalid",
        "invalid",
        "A printer column lacks a name, a known type or a path.",
        "Correct the column that the message names.",
    ),
    Rule(
        "scale-invalid",
        "invalid",
        "A path of the scale subresource is missing, or outside `.spec` or `.status`.",
        "Correct the path.",
    ),
    Rule(
        "selectable-field-invalid",
        "invalid",
        "A selectable field is not a declared scalar, is repeated, or is one too many.",
        "List up to 8 strings, integers or booleans.",
    ),
    Rule(
        "conversion-invalid",
        "invalid",
        "The conversion strategy and its webhook do not fit together.",
        "Give `Webhook` one HTTPS address or Service, and `conversionReviewVersions: [v1]`.",
    ),
    Rule(
        "type-invalid",
        "invalid",
        "A node has no type, or one that is not allowed there, so the schema is not structural.",
        "Give every field a type, and every array `items`.",
    ),
    Rule(
        "keyword-forbidden",
        "invalid",
        "A keyword such as `$ref` or `uniqueItems` is not allowed in a CRD, or not in that place.",
        "Remove it; the message says what to use instead.",
    ),
    Rule(
        "junctor-not-structural",
        "invalid",
        "A junctor holds more than value checks. controller-gen 0.16.0 put `default` inside `allOf`.",
        "Move the keyword out of the junctor, or regenerate with a later controller-gen.",
    ),
    Rule(
        "resource-schema-invalid",
        "invalid",
        "The schema of a resource's `apiVersion`, `kind` or `metadata` is not allowed.",
        "Leave those three to the server.",
    ),
    Rule(
        "list-type-invalid",
        "invalid",
        "A list or map type does not fit the node or its items.",
        "Use `set` for scalars, and `map` with keys for objects.",
    ),
    Rule(
        "list-key-invalid",
        "invalid",
        "A key of a list map is not a scalar that every item has.",
        "Make the key required, or give it a default.",
    ),
    Rule(
        "pattern-invalid",
        "invalid",
        "A pattern does not compile as RE2.",
        "Rewrite it without lookaround and backreferences, or use a CEL rule.",
    ),
    Rule(
        "default-invalid",
        "invalid",
        "A default breaks its own schema, or stands where none may.",
        "Correct or remove the default.",
    ),
    Rule(
        "cel-rule-invalid",
        "invalid",
        "A CEL rule's entry is malformed. The expression itself is compiled only by `--prove`.",
        "Correct the entry that the message names.",
    ),
    Rule(
        "server-refused",
        "invalid",
        "Under `--prove`, a real API server refused the CRD, for instance for a CEL rule's cost.",
        "Follow the server's message. For cost, add `maxItems` and `maxLength`.",
    ),
    Rule(
        "crd-conflict",
        "unknown",
        "One CRD is defined twice in ways that differ, and the order of installation decides which counts.",
        "Remove one copy, or make them the same.",
    ),
)

HAZARDS = (
    Rule(
        "ports-list-map",
        "hazard",
        "Container `ports` are a list map, which refuses one port under two names. A Pod accepts that.",
        "Drop the list type from `ports`, or tell users to give each port once.",
    ),
    Rule(
        "too-big-for-apply",
        "hazard",
        "Client-side apply copies the CRD into an annotation, and annotations hold 262,144 bytes. Helm is not "
        "affected.",
        "Apply it server-side, or shorten its descriptions.",
    ),
    Rule(
        "release-too-big",
        "hazard",
        "Helm's record of the release is estimated to exceed the 1 MiB that a Secret holds.",
        "Move the CRDs to a subchart's `crds/`, whose files Helm does not record.",
    ),
    Rule(
        "release-nearly-too-big",
        "hazard",
        "Helm's record of the release is estimated at over 90% of what a Secret holds.",
        "Move the CRDs to a subchart's `crds/` before they grow further.",
    ),
    Rule(
        "feature-too-new",
        "hazard",
        "The CRD uses a feature that `--kube-version` does not have by default.",
        "Raise the chart's `kubeVersion`, or template the feature out.",
    ),
    Rule(
        "key-dropped",
        "hazard",
        "The server does not know a key and drops it. Strict field validation can refuse the CRD instead.",
        "Remove the key, or correct its spelling.",
    ),
    Rule(
        "key-duplicated",
        "hazard",
        "A YAML key is written twice. The last wins, which can hide a whole CRD, and Flux refuses the file.",
        "Remove one, or add the missing `---`.",
    ),
    Rule(
        "enum-boolean",
        "hazard",
        "A string enum holds a boolean, because YAML reads `on`, `off`, `yes`, `no`, `y` and `n` so.",
        "Quote the value.",
    ),
    Rule(
        "bound-miscast",
        "hazard",
        "The server casts a bound to int64 before it checks a whole number. `maximum: 9223372036854775807` overflows "
        "on amd64, and `multipleOf: 0.5` becomes 0. Both then refuse every whole number.",
        "Remove the bound, or state it as a CEL rule.",
    ),
    Rule(
        "value-not-kept",
        "hazard",
        "The server omits `preserveUnknownFields: false`, empty lists and similar values, so Argo CD sees a "
        "difference that no sync removes.",
        "Remove the value.",
    ),
    Rule(
        "webhook-service-missing",
        "hazard",
        "The conversion webhook's Service is not one that the chart creates in that namespace.",
        "Template the Service's name and namespace into the CRD.",
    ),
    Rule(
        "ca-bundle-placeholder",
        "hazard",
        "The webhook's `caBundle` holds no certificate.",
        "Remove it, and let an injector fill it in.",
    ),
)

YOURS = (
    Rule(
        "object-pruned",
        "pruned",
        "A field of an object in `--manifests` is dropped by the candidate, and not by the reference.",
        "Mend the CRD, or the field's name in the manifest.",
    ),
    Rule(
        "object-rejected",
        "rejected",
        "An object in `--manifests` is refused by the candidate, and not for that reason by the reference.",
        "Mend the CRD or the manifest.",
    ),
    Rule(
        "manifests-unmatched",
        "hazard",
        "No object in `--manifests` belongs to these CRDs, so none was tried.",
        "Point it at rendered custom resources.",
    ),
    Rule(
        "ignore-expired",
        "hazard",
        "An ignore is past its `until` date, and no longer applies.",
        "Mend the finding, or set a later date.",
    ),
    Rule("ignore-unused", "hazard", "An ignore matches no finding.", "Remove it."),
)
