package tools

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// node is a schema or one of its subschemas.
type node struct {
	pointer  string // from the root, such as /properties/id
	resource *resource
	// never is the schema false.
	never bool
	// types is what the node's own keywords allow, and admits what is left of
	// that after the schemas which it applies to the same value.
	types, admits typeSet
	rules         []rule

	ref, dynamicRef *node
	// dynamicAnchor is set if an outer resource may override dynamicRef.
	dynamicAnchor             string
	allOf, anyOf, oneOf       []*node
	not, when, then, elseThen *node

	prefixItems                       []*node
	items, contains, unevaluatedItems *node
	minContains, maxContains          int

	required                                          []string
	properties                                        map[string]*node
	patternProperties                                 []patterned
	dependents                                        []dependent
	additionalProperties, unevaluatedProperties, keys *node
}

type patterned struct {
	pattern pattern
	schema  *node
}

// dependent is a schema for an object that has the key.
type dependent struct {
	key    string
	schema *node
}

// resource is the part of a schema that one $id covers.
type resource struct {
	uri              *url.URL
	pointer          string
	anchors, dynamic map[string]*node
}

// reference is a $ref or $dynamicRef that is not yet resolved.
type reference struct {
	from    *node
	target  string
	dynamic bool
}

type compiler struct {
	schema     *Schema
	nodes      []*node
	byPointer  map[string]*node
	resources  map[string]*resource
	references []reference
	// declaredOld is true if $schema names draft-07 or an older one, and looksOld
	// if it has their keywords. In those, $ref silences its neighbours.
	declaredOld, looksOld bool
	err                   error // the first
}

func compileSchema(raw []byte) (*Schema, error) {
	if !json.Valid(raw) {
		return nil, errors.New("not valid JSON")
	}
	c := &compiler{schema: new(Schema), byPointer: map[string]*node{}, resources: map[string]*resource{}}
	top := &node{resource: c.addResource(&url.URL{Scheme: "file", Path: "/schema"}, "")}
	c.schema.root = c.compile(top, "", jsonOf(raw))
	if c.err != nil {
		return nil, c.err
	}
	return c.schema, c.link()
}

func (c *compiler) failf(pointer, format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf("at #%.200s, %s", pointer, fmt.Sprintf(format, args...))
	}
}

func (c *compiler) addResource(uri *url.URL, pointer string) *resource {
	r := &resource{uri, pointer, map[string]*node{}, map[string]*node{}}
	c.resources[uri.String()] = r
	return r
}

func (c *compiler) newNode(parent *node, pointer string) *node {
	n := &node{pointer: pointer, resource: parent.resource, types: anyType, minContains: 1, maxContains: -1}
	c.nodes, c.byPointer[pointer] = append(c.nodes, n), n
	return n
}

func (c *compiler) compile(parent *node, pointer string, text jsonText) *node {
	n := c.newNode(parent, pointer)
	switch kind := text.kind(); kind {
	case booleanType:
		n.never = text == "false"
	case objectType:
		k := readKeywords(c, n, text)
		k.identify()
		k.readRules()
		k.readLogic()
		k.readItems()
		k.readProperties()
	default:
		c.failf(pointer, "a schema cannot be %s", kind)
	}
	return n
}

// keywords are those of one node, by their names in lower case: runs of format 1
// were checked by a reader that took maxlength for maxLength.
type keywords struct {
	*compiler
	node   *node
	values map[string]keyword
}

type keyword struct {
	pointer string
	value   jsonText
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

func readKeywords(c *compiler, n *node, object jsonText) keywords {
	k := keywords{c, n, map[string]keyword{}}
	for key, value := range object.members() {
		name := strings.ToLower(key.text())
		if value != "null" || name == "const" || name == "type" {
			k.values[name] = keyword{n.pointer + "/" + key.text(), value}
		}
	}
	return k
}

// get returns a keyword, or the zero one if it is absent or not of the types.
func (k keywords) get(name string, types typeSet) keyword {
	found, ok := k.values[strings.ToLower(name)]
	if ok && found.value.kind()&types == 0 {
		k.failf(k.node.pointer, "%s must be %s, not %s", name, types, found.value.kind())
		return keyword{}
	}
	return found
}

func (k keywords) has(name string, types typeSet) bool {
	found := k.get(name, anyType).value
	return found != "" && found.kind()&types != 0
}

func (k keywords) text(name string) string {
	return cmp.Or(k.get(name, stringType).value, `""`).text()
}

func (k keywords) count(name string) (int, bool) {
	value := k.get(name, integerType).value
	number, _ := strconv.ParseFloat(string(value), 64)
	return int(max(min(number, 1<<30), -1)), value != ""
}

func (k keywords) texts(list keyword) (texts []string) {
	for _, item := range list.value.items() {
		if item.kind() == stringType {
			texts = append(texts, item.text())
		} else if item != "null" {
			k.failf(list.pointer, "a name must be a string, not %s; in YAML, put quotes around it", item.kind())
		}
	}
	return texts
}

func (k keywords) one(name string) *node {
	found := k.get(name, objectType|booleanType)
	if found.value == "" {
		return nil
	}
	return k.compile(k.node, found.pointer, found.value)
}

func (k keywords) list(name string) (nodes []*node) {
	found := k.get(name, arrayType)
	for i, item := range found.value.items() {
		nodes = append(nodes, k.compile(k.node, found.pointer+"/"+strconv.Itoa(i), item))
	}
	return nodes
}

// each visits the members of a keyword that is an object.
func (k keywords) each(name string, visit func(key string, member keyword)) {
	found := k.get(name, objectType)
	for key, value := range found.value.members() {
		visit(key.text(), keyword{found.pointer + "/" + pointerEscapes.Replace(key.text()), value})
	}
}

func (k keywords) identify() {
	n := k.node
	if n.pointer == "" {
		k.declaredOld = strings.Contains(k.text("$schema"), "draft-0")
	}
	if ref := k.text("$ref"); ref != "" {
		k.references = append(k.references, reference{n, ref, false})
		if k.declaredOld {
			delete(k.values, "$id")
		}
	}
	if ref := k.text("$dynamicRef"); ref != "" {
		k.references = append(k.references, reference{n, ref, true})
	}
	switch id, err := url.Parse(k.text("$id")); {
	case err != nil:
		k.failf(n.pointer, "$id is not a URI")
	case id.Fragment != "":
		n.resource.anchors[id.Fragment] = n
	case id.String() != "":
		n.resource = k.addResource(n.resource.uri.ResolveReference(id), n.pointer)
	}
	if name := k.text("$anchor"); name != "" {
		n.resource.anchors[name] = n
	}
	if name := k.text("$dynamicAnchor"); name != "" {
		n.resource.anchors[name], n.resource.dynamic[name] = n, n
	}
	// These check nothing, but may be referred to, or refused by a provider.
	for _, name := range []string{"$defs", "definitions"} {
		k.each(name, func(_ string, member keyword) { k.compile(n, member.pointer, member.value) })
	}
	k.one("contentSchema")
	k.text("description")
}

func (k keywords) readLogic() {
	n := k.node
	n.allOf, n.anyOf, n.oneOf = k.list("allOf"), k.list("anyOf"), k.list("oneOf")
	n.not, n.when, n.then, n.elseThen = k.one("not"), k.one("if"), k.one("then"), k.one("else")
	if k.has("anyOf", arrayType) && n.anyOf == nil || k.has("oneOf", arrayType) && n.oneOf == nil {
		n.never = true
	}
}

func (k keywords) readItems() {
	n := k.node
	n.prefixItems, n.items = k.list("prefixItems"), k.one("additionalItems")
	if k.has("items", arrayType) {
		n.prefixItems = k.list("items")
		k.looksOld = true
	} else {
		n.items = k.one("items")
	}
	n.contains, n.unevaluatedItems = k.one("contains"), k.one("unevaluatedItems")
	if least, ok := k.count("minContains"); ok {
		n.minContains = least
	}
	if most, ok := k.count("maxContains"); ok {
		n.maxContains = most
	}
}

func (k keywords) readProperties() {
	n := k.node
	n.required = k.texts(k.get("required", arrayType))
	k.each("properties", func(key string, member keyword) {
		if n.properties == nil {
			n.properties = map[string]*node{}
		}
		n.properties[key] = k.compile(n, member.pointer, member.value)
	})
	k.each("patternProperties", func(key string, member keyword) {
		schema := k.compile(n, member.pointer, member.value)
		n.patternProperties = append(n.patternProperties, patterned{k.pattern(key), schema})
	})
	n.additionalProperties, n.keys = k.one("additionalProperties"), k.one("propertyNames")
	n.unevaluatedProperties = k.one("unevaluatedProperties")
	if n.unevaluatedProperties != nil || n.unevaluatedItems != nil {
		k.schema.tracks = true
	}
	for _, name := range []string{"dependencies", "dependentRequired", "dependentSchemas"} {
		k.each(name, k.readDependent)
	}
	k.looksOld = k.looksOld || k.has("dependencies", objectType)
}

func (k keywords) readDependent(key string, member keyword) {
	var schema *node
	switch member.value.kind() {
	case nullType:
		return
	case arrayType:
		schema = k.newNode(k.node, member.pointer)
		schema.required = k.texts(member)
	default:
		schema = k.compile(k.node, member.pointer, member.value)
	}
	k.node.dependents = append(k.node.dependents, dependent{key, schema})
}

// inPlace returns the schemas that n applies to its own value, but for $dynamicRef.
func (n *node) inPlace() []*node {
	inner := slices.Concat([]*node{n.ref, n.not, n.when, n.then, n.elseThen}, n.allOf, n.anyOf, n.oneOf)
	for _, d := range n.dependents {
		inner = append(inner, d.schema)
	}
	return slices.DeleteFunc(inner, func(n *node) bool { return n == nil })
}
