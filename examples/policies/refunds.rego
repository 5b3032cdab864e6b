package main

import rego.v1

deny contains message if {
	some call in input.pending
	some made in input.writes
	call.tool == "refund"
	made.tool == "refund"
	made.status == "ok"
	call.arguments.order == made.arguments.order
	message := sprintf("order %s has had a refund in this run", [call.arguments.order])
}
