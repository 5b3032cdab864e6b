package tools

import (
	"fmt"
	"net/url"
	"strings"
)

// link resolves the references, and refuses a schema that applies itself to the
// same value without end.
func (c *compiler) link() error {
	for _, r := range c.references {
		if err := c.resolve(r); err != nil {
			return err
		}
	}
	l := linker{overrides: map[string][]*node{}, onPath: map[*node]bool{}}
	for _, n := range c.nodes {
		if n.ref != nil && (c.declaredOld || c.looksOld) {
			// Its properties stay, since a command's placeholders may name them.
			*n = node{pointer: n.pointer, resource: n.resource, types: anyType, ref: n.ref, properties: unchecked(n)}
		}
	}
	for _, r := range c.resources {
		for name, n := range r.dynamic {
			l.overrides[name] = append(l.overrides[name], n)
		}
	}
	for _, n := range c.nodes {
		if looping := l.follow(n); looping != nil {
			return fmt.Errorf("at #%.200s, a $ref leads back to itself, so a check would never end", looping.pointer)
		}
	}
	return nil
}

// unchecked returns n's properties, each allowing any value.
func unchecked(n *node) map[string]*node {
	open := map[string]*node{}
	for name := range n.properties {
		open[name] = &node{resource: n.resource, types: anyType, admits: anyType}
	}
	return open
}

func (c *compiler) resolve(r reference) error {
	target, anchor := c.find(r)
	if target == nil {
		return fmt.Errorf("at #%.200s, the $ref %.200q names no part of this schema, and no other file is read",
			r.from.pointer, r.target)
	}
	if !r.dynamic {
		r.from.ref = target
		return nil
	}
	r.from.dynamicRef = target
	if target.resource.dynamic[anchor] != target {
		return nil
	}
	if outermost := c.schema.root.resource.dynamic[anchor]; outermost != nil {
		r.from.dynamicRef = outermost
		return nil
	}
	r.from.dynamicAnchor, c.schema.dynamic = anchor, true
	return nil
}

func (c *compiler) find(r reference) (target *node, anchor string) {
	relative, err := url.Parse(r.target)
	if err != nil {
		return nil, ""
	}
	uri := r.from.resource.uri.ResolveReference(relative)
	uri.Fragment = ""
	switch owner, fragment := c.resources[uri.String()], relative.Fragment; {
	case owner == nil:
		return nil, ""
	case fragment == "" || strings.HasPrefix(fragment, "/"):
		return c.byPointer[owner.pointer+fragment], ""
	default:
		return owner.anchors[fragment], fragment
	}
}

type linker struct {
	// overrides has the nodes that a $dynamicRef may lead to, by anchor.
	overrides map[string][]*node
	// onPath is true of a node that is being followed, and false of one that is cleared.
	onPath map[*node]bool
}

// follow sets admits in n and in all that it applies in place, or returns a node on a loop.
func (l linker) follow(n *node) (looping *node) {
	if again, seen := l.onPath[n]; again {
		return n
	} else if seen {
		return nil
	}
	l.onPath[n] = true
	targets := l.overrides[n.dynamicAnchor]
	if targets == nil && n.dynamicRef != nil {
		targets = []*node{n.dynamicRef}
	}
	for _, inner := range append(n.inPlace(), targets...) {
		if looping := l.follow(inner); looping != nil {
			return looping
		}
	}
	l.onPath[n] = false
	n.admits = n.types & admittedByAny(n.anyOf) & admittedByAny(n.oneOf) & admittedByAny(targets)
	for _, inner := range n.allOf {
		n.admits &= inner.admits
	}
	if n.ref != nil {
		n.admits &= n.ref.admits
	}
	if n.never {
		n.admits = 0
	}
	return nil
}

func admittedByAny(choices []*node) (types typeSet) {
	if len(choices) == 0 {
		return anyType
	}
	for _, n := range choices {
		types |= n.admits
	}
	return types
}
