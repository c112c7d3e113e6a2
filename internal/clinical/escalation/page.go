package escalation

// PageKind tells a call for help from a notice about an earlier one.
type PageKind string

// The kinds of page. Only an Alarm needs an answer, and a Test is about nobody.
const (
	Alarm      PageKind = "alarm"
	Correction PageKind = "correction"
	Test       PageKind = "test"
)

// PageStatus is where a page's delivery stands.
type PageStatus string

// The statuses of a page. One that was Withdrawn had been overtaken before it could be sent.
const (
	Pending   PageStatus = "pending"
	Delivered PageStatus = "delivered"
	Failed    PageStatus = "failed"
	Withdrawn PageStatus = "withdrawn"
	Shadow    PageStatus = "shadow"
)
