package fhirapi

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/vigil-health/vigil/internal/format/fhir"
	"github.com/vigil-health/vigil/internal/outbound"
	"github.com/vigil-health/vigil/internal/platform/auth"
	"github.com/vigil-health/vigil/internal/platform/postgres"
	"github.com/vigil-health/vigil/internal/web"
)

// Subscriptions have routes of their own, as they are for other roles than the chart is, and are no part of a Bundle.
func (s Server) registerSubscriptions(router *web.Router) {
	const all = prefix + "/Subscription"
	const one = all + "/{id}"
	for pattern, act := range map[string]subscriptionAction{
		"GET " + all:    call.searchSubscriptions,
		"POST " + all:   call.saveSubscription,
		"GET " + one:    call.readSubscription,
		"PUT " + one:    call.saveSubscription,
		"DELETE " + one: call.deleteSubscription,
	} {
		router.Handle(pattern, web.Roles{auth.Integration}, refuse, s.respond(func(_ http.ResponseWriter, r *http.Request) (answer, error) {
			return s.answerAboutSubscription(r, act)
		}))
	}
}

type subscriptionAction func(c call, r *http.Request, body []byte) (answer, error)

func (s Server) answerAboutSubscription(r *http.Request, act subscriptionAction) (answer, error) {
	if err := checkFormat(r); err != nil {
		return answer{}, err
	}
	body, err := readBody(r)
	if err != nil {
		return answer{}, err
	}
	return web.Transact(r.Context(), s.Reads, func(tx *postgres.Tx) (answer, error) {
		return act(call{Server: s, tx: tx, by: web.Principal(r.Context()), base: s.base(r)}, r, body)
	})
}

var subscriptionParameters = []parameter{{"status", "token"}, {"type", "token"}, {"payload", "token"}, {"url", "uri"}, {"criteria", "string"}}

func subscriptionCapability() capability {
	return capability{
		Type: fhir.TypeSubscription, SearchParam: subscriptionParameters,
		Interaction: []interaction{{"read"}, {"search-type"}, {"create"}, {"update"}, {"delete"}},
	}
}

func (c call) readSubscription(r *http.Request, _ []byte) (answer, error) {
	return c.describeSubscription(r.Context(), r.PathValue("id"))
}

func (c call) describeSubscription(ctx context.Context, id string) (answer, error) {
	visible, err := outbound.ReadSubscriptions(ctx, c.tx, c.by)
	if err != nil {
		return answer{}, err
	}
	found, err := visible.Get(id)
	return answer{status: http.StatusOK, resource: found, etag: etagOf(found)}, err
}

func (c call) searchSubscriptions(r *http.Request, _ []byte) (answer, error) {
	query, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		return answer{}, err
	}
	visible, err := outbound.ReadSubscriptions(r.Context(), c.tx, c.by)
	if err != nil {
		return answer{}, err
	}
	found := resources{}
	bundle, err := c.searchPage(r.Context(), kind{
		name: fhir.TypeSubscription, parameters: subscriptionParameters,
		search: func(_ call, _ context.Context, s *search) (matches []match, _ error) {
			for _, subscription := range visible.All() {
				if subscription.ID > s.after.Key && meets(subscription, s) {
					found[subscription.ID] = subscription
					matches = append(matches, match{Key: subscription.ID})
				}
			}
			return matches, nil
		},
		readPage: func(call, context.Context, []string) (resources, error) { return found, nil },
	}, query)
	return answer{status: http.StatusOK, resource: bundle}, err
}

func meets(subscription fhir.Subscription, s *search) bool {
	has := map[string]string{
		"_id": subscription.ID, "status": string(subscription.Status), "criteria": subscription.Criteria,
		"type": subscription.Channel.Type, "payload": subscription.Channel.Payload, "url": subscription.Channel.Endpoint,
	}
	for name, repeats := range s.given {
		for _, alternatives := range repeats {
			startsCriteria := name == "criteria" && strings.HasPrefix(strings.ToLower(has[name]), strings.ToLower(alternatives))
			if !startsCriteria && !slices.Contains(strings.Split(alternatives, ","), has[name]) {
				return false
			}
		}
	}
	return true
}

// saveSubscription creates one if the address has no id.
func (c call) saveSubscription(r *http.Request, body []byte) (answer, error) {
	token, _ := web.BearerToken(r)
	draft := outbound.Draft{Token: auth.Token(token), Key: c.Key}
	if err := parse(body, &draft.Subscription); err != nil {
		return answer{}, err
	}
	id := r.PathValue("id")
	switch {
	case draft.ResourceType != fhir.TypeSubscription:
		return answer{}, badRequest("the body is a %.60s, not a %s", draft.ResourceType, fhir.TypeSubscription)
	case id != "" && draft.ID != id:
		return answer{}, badRequest("the resource's id must be the one in the address, %.64q", id)
	case r.Header.Get("If-None-Exist") != "":
		return answer{}, badRequest("a Subscription has no conditional create; search by url first")
	}
	draft.ID = id
	var err error
	draft.Wants, err = wantsOf(draft.Criteria)
	if err != nil {
		return answer{}, err
	}
	if err := c.checkNames(r.Context(), draft.Wants); err != nil {
		return answer{}, err
	}
	visible, err := outbound.LockSubscriptions(r.Context(), c.tx, c.by)
	if err != nil {
		return answer{}, err
	}
	if ifMatch := r.Header.Get("If-Match"); ifMatch != "" && id != "" {
		current, err := visible.Get(id)
		if err != nil {
			return answer{}, err
		}
		if err := checkVersion(ifMatch, current); err != nil {
			return answer{}, err
		}
	}
	savedID, err := visible.Save(r.Context(), draft)
	if err != nil {
		return answer{}, err
	}
	done, err := c.describeSubscription(r.Context(), savedID)
	done.location = fhir.Refer(fhir.TypeSubscription, savedID).Reference
	if id == "" {
		done.status = http.StatusCreated
	}
	return done, err
}

func (c call) deleteSubscription(r *http.Request, _ []byte) (answer, error) {
	visible, err := outbound.LockSubscriptions(r.Context(), c.tx, c.by)
	if err != nil {
		return answer{}, err
	}
	return answer{status: http.StatusOK}, visible.Delete(r.Context(), r.PathValue("id"))
}
