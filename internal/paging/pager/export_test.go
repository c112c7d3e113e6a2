package pager

// Held counts the pages that are waiting in bundles.
func (p *Pager) Held() (count int) {
	p.storms.mu.Lock()
	defer p.storms.mu.Unlock()
	for _, box := range p.storms.inboxes {
		if box.waiting != nil {
			count += len(box.waiting.held)
		}
	}
	return count
}
