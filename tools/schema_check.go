package tools

import (
	"maps"
	"slices"
	"strconv"
	"time"
)

const (
	// workPerLook is about how many bytes are read between two looks at the clock.
	workPerLook = 1 << 16
	// maxNesting keeps a long chain of references from overflowing the stack.
	maxNesting    = 10_000
	maxRemembered = 1 << 16
)

// checker is one check of one value.
type checker struct {
	*Schema
	deadline time.Time
	work     int
	// gaveUp voids every verdict: under "not", an unfinished part would pass.
	gaveUp bool
	// scopes has the resource of each node that is being applied, outermost first.
	scopes []*resource
	// verdicts keeps a tree of choices from taking exponential time.
	verdicts map[application]verdict
}

type application struct {
	schema *node
	value  jsonText
}

// verdict is what a schema makes of a value.
type verdict struct {
	fault
	// unsure marks a pass that rests on an excused value.
	unsure bool
	// evaluated has the positions of the members that were checked, if the schema asks.
	evaluated map[int]bool
}

// and adds the verdict of another schema on the same value, and reports whether both passed.
func (r *verdict) and(other verdict) bool {
	r.fault, r.unsure = other.fault, r.unsure || other.unsure
	if r.evaluated != nil {
		maps.Copy(r.evaluated, other.evaluated)
	}
	return !r.failed()
}

// andMember is like and, for the member at position i. An element has no key.
func (r *verdict) andMember(i int, key jsonText, member verdict) bool {
	r.unsure = r.unsure || member.unsure
	switch {
	case member.failed() && key == "":
		r.fault = member.under("[" + strconv.Itoa(i) + "]")
	case member.failed():
		r.fault = member.under("." + keyName(key.text()))
	case r.evaluated != nil:
		r.evaluated[i] = true
	}
	return !r.failed()
}

func (r *verdict) refuse(says string) bool {
	r.fault = fault{says: says}
	return false
}

// checker allows three seconds, and up to five more for a value of many MiB.
func (s *Schema) checker(v jsonText) *checker {
	seconds := 3 + min(len(v)>>20, 5)
	return &checker{Schema: s, deadline: time.Now().Add(time.Duration(seconds) * time.Second)}
}

// spend counts a step that reads size bytes, and reports whether the check may go on.
func (c *checker) spend(size int) bool {
	const step = 32
	if c.work += step + size; c.work >= workPerLook {
		c.work = 0
		c.gaveUp = c.gaveUp || time.Now().After(c.deadline)
	}
	return !c.gaveUp
}

// enter begins the work of n on v, unless the check must give up. leave ends it.
func (c *checker) enter(n *node, v jsonText) bool {
	c.gaveUp = c.gaveUp || len(c.scopes) > maxNesting
	if !c.spend(len(v) + len(n.required) + len(n.dependents)) {
		return false
	}
	c.scopes = append(c.scopes, n.resource)
	return true
}

func (c *checker) leave() { c.scopes = c.scopes[:len(c.scopes)-1] }

func (c *checker) accepts(n *node, v jsonText) bool { return !c.apply(n, v).failed() }

func (c *checker) apply(n *node, v jsonText) (r verdict) {
	if n.never || !c.enter(n, v) {
		return verdict{fault: fault{says: "is not allowed"}}
	}
	defer c.leave()
	if v == unknownValue {
		return verdict{unsure: true}
	}
	kind := v.kind()
	if c.tracks && kind&(objectType|arrayType) != 0 {
		r.evaluated = map[int]bool{}
	}
	if !c.applyRules(&r, n, v, kind) || !c.applyAll(&r, n, v) || !c.applyChoices(&r, n, v) {
		return r
	}
	switch kind {
	case arrayType:
		c.applyToArray(&r, n, v)
	case objectType:
		c.applyToObject(&r, n, v)
	}
	return r
}

func (c *checker) applyRules(r *verdict, n *node, v jsonText, kind typeSet) bool {
	for _, rule := range n.rules {
		if rule.on&kind != 0 && !rule.holds(c, v) {
			return r.refuse(rule.says)
		}
	}
	if n.types&kind == 0 {
		r.fault = fault{want: n.types, got: kind}
	}
	return !r.failed()
}

// applyAll applies the schemas that must all pass.
func (c *checker) applyAll(r *verdict, n *node, v jsonText) bool {
	for _, target := range [...]*node{n.ref, c.dynamicTarget(n)} {
		if target != nil && !r.and(c.applyOnce(target, v)) {
			return false
		}
	}
	for _, inner := range n.allOf {
		if !r.and(c.apply(inner, v)) {
			return false
		}
	}
	return true
}

func (c *checker) dynamicTarget(n *node) *node {
	if n.dynamicAnchor != "" {
		for _, scope := range c.scopes {
			if target := scope.dynamic[n.dynamicAnchor]; target != nil {
				return target
			}
		}
	}
	return n.dynamicRef
}

func (c *checker) applyOnce(n *node, v jsonText) verdict {
	return remember(c, &c.verdicts, application{n, v}, c.apply)
}

// remember does work once for each schema and value.
func remember[T any](c *checker, known *map[application]T, a application, work func(*node, jsonText) T) T {
	if result, ok := (*known)[a]; ok && !c.dynamic {
		return result
	}
	result := work(a.schema, a.value)
	if *known == nil || len(*known) >= maxRemembered {
		*known = map[application]T{}
	}
	(*known)[a] = result
	return result
}

// applyChoices applies the schemas whose failure may be no fault.
func (c *checker) applyChoices(r *verdict, n *node, v jsonText) bool {
	if n.anyOf != nil && !c.choose(r, n.anyOf, v, false) || n.oneOf != nil && !c.choose(r, n.oneOf, v, true) {
		return false
	}
	if n.not != nil {
		inner := c.apply(n.not, v)
		if !inner.failed() && !inner.unsure {
			return r.refuse(`has a form that the schema rules out with "not"`)
		}
		r.unsure = r.unsure || !inner.failed()
	}
	if n.when == nil {
		return true
	}
	condition, branch := c.apply(n.when, v), n.elseThen
	if !condition.failed() {
		r.and(condition)
		if branch = n.then; condition.unsure {
			return true // which branch applies is not known yet
		}
	}
	return branch == nil || r.and(c.apply(branch, v))
}

func (c *checker) choose(r *verdict, choices []*node, v jsonText, onlyOne bool) bool {
	faults := make([]fault, 0, 4)
	sure := 0
	for _, choice := range choices {
		result := c.apply(choice, v)
		if result.failed() {
			faults = append(faults, result.fault)
			continue
		}
		if r.and(result); !result.unsure {
			sure++
		}
		if !onlyOne && r.evaluated == nil {
			break
		}
	}
	if onlyOne && sure > 1 {
		return r.refuse("fits more than one of its forms, and must fit exactly one")
	}
	if len(faults) == len(choices) {
		r.fault = noneOf(faults)
	}
	return !r.failed()
}

// itemSchema returns the schema of the element at position i, or nil.
func (n *node) itemSchema(i int) *node {
	if i < len(n.prefixItems) {
		return n.prefixItems[i]
	}
	return n.items
}

func (c *checker) applyToArray(r *verdict, n *node, v jsonText) {
	if n.prefixItems == nil && n.items == nil && n.contains == nil && n.unevaluatedItems == nil {
		return
	}
	contained := 0
	for i, item := range v.items() {
		if n.contains != nil && c.accepts(n.contains, item) {
			r.andMember(i, "", verdict{})
			contained++
		}
		schema := n.itemSchema(i)
		if schema == nil && !r.evaluated[i] {
			schema = n.unevaluatedItems
		}
		if schema != nil && !r.andMember(i, "", c.apply(schema, item)) {
			return
		}
	}
	const fitting = ` of the form that the schema gives under "contains"`
	switch {
	case n.contains == nil:
	case contained < n.minContains:
		r.refuse("must have at least " + counted(n.minContains, "item") + fitting)
	case n.maxContains >= 0 && contained > n.maxContains:
		r.refuse("must have at most " + counted(n.maxContains, "item") + fitting)
	}
}

// memberSchemas returns the schemas of the member with that name.
func (c *checker) memberSchemas(n *node, name string) (schemas []*node) {
	if declared := n.properties[name]; declared != nil {
		schemas = append(schemas, declared)
	}
	for _, p := range n.patternProperties {
		if p.pattern(c, name) {
			schemas = append(schemas, p.schema)
		}
	}
	if schemas == nil && n.additionalProperties != nil {
		schemas = append(schemas, n.additionalProperties)
	}
	return schemas
}

func (c *checker) applyToObject(r *verdict, n *node, v jsonText) {
	present := map[string]bool{}
	if n.required != nil || n.dependents != nil {
		for key := range v.members() {
			present[key.text()] = true
		}
	}
	for _, d := range n.dependents {
		if present[d.key] && !r.and(c.apply(d.schema, v)) {
			return
		}
	}
	i := 0
	for key, member := range v.members() {
		if !c.applyToMember(r, n, i, key, member) {
			return
		}
		i++
	}
	if missing := slices.DeleteFunc(slices.Clone(n.required), func(name string) bool {
		return present[name]
	}); len(missing) > 0 {
		r.fault = lacking(missing)
	}
}

func (c *checker) applyToMember(r *verdict, n *node, i int, key, member jsonText) bool {
	if n.keys != nil {
		if name := c.apply(n.keys, key); name.failed() {
			return r.andMember(i, key, verdict{fault: fault{says: "is not allowed: " + name.sentence("a key")}})
		}
	}
	schemas := c.memberSchemas(n, key.text())
	if schemas == nil && n.unevaluatedProperties != nil && !r.evaluated[i] {
		schemas = []*node{n.unevaluatedProperties}
	}
	for _, schema := range schemas {
		result := c.apply(schema, member)
		if schema.never && schema == n.additionalProperties {
			result.fault = undeclared(n)
		}
		if !r.andMember(i, key, result) {
			return false
		}
	}
	return true
}
