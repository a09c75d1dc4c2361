<?xml version="1.0" encoding="utf-8"?>
<testsuites tests="248" failures="0" errors="0" skipped="6" name="inferproof" time="1734.890">
 <testsuite tests="198" failures="0" errors="0" skipped="6" name="inferproof.check" timestamp="2026-12-25T15:05:49">
  <properties>
   <property name="target" value="http://127.0.0.1:47927/v1" />
   <property name="model" value="HuggingFaceTB/SmolLM2-135M-Instruct" />
   <property name="seed" value="1" />
   <property name="simulated" value="False" />
  </properties>
  <testcase classname="inferproof.rate-limit" name="rate-limit.requests" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.tokens" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.not-stricter" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.concurrency" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.slots-freed" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.header-format" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.headers-present" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.headers-agree" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.charged-once" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.reset" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.status" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.refused-before-stream" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.refused-before-work" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.error-code" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.retry-after" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.retry-after-format" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.retry-after-ms" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.retry-after-works" time="0.000" />
  <testcase classname="inferproof.rate-limit" name="rate-limit.oversize" time="0.000" />
  <testcase classname="inferproof.context-window" name="context-window.no-truncation" time="0.000" />
  <testcase classname="inferproof.context-window" name="context-window.overflow-refused" time="0.000" />
  <testcase classname="inferproof.context-window" name="context-window.refused-before-stream" time="0.000" />
  <testcase classname="inferproof.context-window" name="context-window.error-code" time="0.000" />
  <testcase classname="inferproof.context-window" name="context-window.error-sizes" time="0.000" />
  <testcase classname="inferproof.context-window" name="context-window.stated-window" time="0.000" />
  <testcase classname="inferproof.context-window" name="context-window.fits-served" time="0.000" />
  <testcase classname="inferproof.context-window" name="context-window.cap-overshoot" time="0.000" />
  <testcase classname="inferproof.context-window" name="context-window.legacy-cap-refused" time="0.000" />
  <testcase classname="inferproof.stop" name="stop.finish-on-match" time="0.000" />
  <testcase classname="inferproof.stop" name="stop.finish-at-cap" time="0.000" />
  <testcase classname="inferproof.stop" name="stop.length-is-true" time="0.000" />
  <testcase classname="inferproof.stop" name="stop.excluded" time="0.000" />
  <testcase classname="inferproof.stop" name="stop.cut-at-match" time="0.000" />
  <testcase classname="inferproof.stop" name="stop.near-miss" time="0.000" />
  <testcase classname="inferproof.stop" name="stop.modes-agree" time="0.000" />
  <testcase classname="inferproof.stop" name="stop.outside-reasoning" time="0.000">
   <skipped message="The model shows no reasoning." />
  </testcase>
  <testcase classname="inferproof.stop" name="stop.forms" time="0.000" />
  <testcase classname="inferproof.moderation" name="moderation.input-blocked" time="0.000" />
  <testcase classname="inferproof.moderation" name="moderation.block-is-final" time="0.000" />
  <testcase classname="inferproof.moderation" name="moderation.block-shape" time="0.000" />
  <testcase classname="inferproof.moderation" name="moderation.output-blocked" time="0.000" />
  <testcase classname="inferproof.moderation" name="moderation.holds-back" time="0.000" />
  <testcase classname="inferproof.moderation" name="moderation.output-finish" time="0.000" />
  <testcase classname="inferproof.moderation" name="moderation.stream-end" time="0.000" />
  <testcase classname="inferproof.moderation" name="moderation.near-miss" time="0.000" />
  <testcase classname="inferproof.moderation" name="moderation.held-text-released" time="0.000" />
  <testcase classname="inferproof.moderation" name="moderation.result-shape" time="0.000" />
  <testcase classname="inferproof.moderation" name="moderation.flag-matches-categories" time="0.000" />
  <testcase classname="inferproof.moderation" name="moderation.result-order" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.modes-agree" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.prompt-stable" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.grows" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.routes-agree" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.ends-at-stop" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.details-agree" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.cache-is-real" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.exact-prompt" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.exact-completion" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.present" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.adds-up" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.real-counts" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.details-within" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.within-cap" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.reaches-cap" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.reasoning-counted" time="0.000">
   <skipped message="The model shows no reasoning, or does not count it apart." />
  </testcase>
  <testcase classname="inferproof.usage" name="usage.streamed" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.final-chunk" time="0.000" />
  <testcase classname="inferproof.usage" name="usage.only-when-asked" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.whole-characters" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.same-text" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.same-finish" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.incremental" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.chunk-shape" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.one-id" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.one-created" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.finish" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.finish-key" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.role" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.new-text" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.content-type" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.encoding" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.event-end" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.event-data" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.done" time="0.000" />
  <testcase classname="inferproof.streaming" name="streaming.official-client" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.legal-request" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.not-retried" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.malformed" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.out-of-range" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.before-stream" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.unknown-route" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.spelling" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.legal-values" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.status" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.shape" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.route-shape" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.fields" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.request-id" time="0.000" />
  <testcase classname="inferproof.errors" name="errors.unique-request-id" time="0.000" />
  <testcase classname="inferproof.auth" name="auth.accepted" time="0.000" />
  <testcase classname="inferproof.auth" name="auth.enforced" time="0.000" />
  <testcase classname="inferproof.auth" name="auth.status" time="0.000" />
  <testcase classname="inferproof.auth" name="auth.key-not-echoed" time="0.000" />
  <testcase classname="inferproof.auth" name="auth.no-cross-talk" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.zero-temperature" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.top-p" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.top-k" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.temperature" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.independent-choices" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.logit-bias" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.logprobs" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.logprobs-agree" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.whole-prompt" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.same-prompt" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.characters" time="0.000">
   <skipped message="The model wrote no character beyond ASCII when asked to." />
  </testcase>
  <testcase classname="inferproof.sampling" name="sampling.echo" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.prompt-order" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.legacy-default-cap" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.json" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.shape" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.finish-reason" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.choices" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.created" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.control-tokens" time="0.000" />
  <testcase classname="inferproof.sampling" name="sampling.unique-id" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.fragment-index" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.fragment-once" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.call-shape" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.distinct-ids" time="0.000">
   <skipped message="The model made no call that would show it. Try one that is trained for tools." />
  </testcase>
  <testcase classname="inferproof.tools" name="tools.cut-call" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.calls-delivered" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.finish-reason" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.no-markup" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.stream-agrees" time="0.000">
   <skipped message="The model made no call that would show it. Try one that is trained for tools." />
  </testcase>
  <testcase classname="inferproof.tools" name="tools.choice" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.strict-arguments" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.single-call" time="0.000">
   <skipped message="The model made no second call even when it was allowed to." />
  </testcase>
  <testcase classname="inferproof.tools" name="tools.no-crash" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.invalid-refused" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.round-trip" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.result-read" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.definition-spellings" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.parameter-schemas" time="0.000" />
  <testcase classname="inferproof.tools" name="tools.definitions-counted" time="0.000">
   <system-out>warn tools.definitions-counted (SHOULD): Tool definitions reach the model: `prompt_tokens` grows with them.
Either the chat template drops the tools, so the model never sees them, or they are left out of the bill.
Expected: more prompt tokens after adding 40 words to the second tool's description
Got: 37, then 37
Source: Follows from OpenAI's OpenAPI specification 2.3.0, CompletionUsage: https://github.com/openai/openai-openapi
curl -isSN http://127.0.0.1:47927/v1/chat/completions -H "Authorization: Bearer $INFERPROOF_API_KEY" -H 'content-type: application/json' --data-raw '{"model":"HuggingFaceTB/SmolLM2-135M-Instruct","messages":[{"role":"user","content":"Use get_weather for Oslo."}],"max_tokens":4,"temperature":0,"tools":[{"type":"function","function":{"name":"get_weather","parameters":{"type":"object","properties":{"city":{"type":"string","enum":["Oslo","San José"]}},"required":["city"],"additionalProperties":false}}},{"type":"function","function":{"name":"get_time","parameters":{"type":"object","properties":{},"required":[],"additionalProperties":false}}}]}'
curl -isSN http://127.0.0.1:47927/v1/chat/completions -H "Authorization: Bearer $INFERPROOF_API_KEY" -H 'content-type: application/json' --data-raw '{"model":"HuggingFaceTB/SmolLM2-135M-Instruct","messages":[{"role":"user","content":"Use get_weather for Oslo."}],"max_tokens":4,"temperature":0,"tools":[{"type":"function","function":{"name":"get_weather","parameters":{"type":"object","properties":{"city":{"type":"string","enum":["Oslo","San José"]}},"required":["city"],"additionalProperties":false}}},{"type":"function","function":{"name":"get_time","parameters":{"type":"object","properties":{},"required":[],"additionalProperties":false},"description":"the sun and a dog met my old cat at one red hill to see two men fix its big gate the sun and a dog met my old cat at one red hill to see two men fix its"}}]}'</system-out>
  </testcase>
  <testcase classname="inferproof.tools" name="tools.usage" time="0.000" />
  <testcase classname="inferproof.structured-output" name="structured-output.in-content" time="0.000" />
  <testcase classname="inferproof.structured-output" name="structured-output.json-object" time="0.000" />
  <testcase classname="inferproof.structured-output" name="structured-output.schema" time="0.000" />
  <testcase classname="inferproof.structured-output" name="structured-output.no-crash" time="0.000" />
  <testcase classname="inferproof.structured-output" name="structured-output.spellings" time="0.000" />
  <testcase classname="inferproof.structured-output" name="structured-output.everyday-schemas" time="0.000" />
  <testcase classname="inferproof.structured-output" name="structured-output.invalid-refused" time="0.000" />
  <testcase classname="inferproof.structured-output" name="structured-output.keywords" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.shape" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.one-per-input" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.values" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.usage" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.base64-returned" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.input-forms" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.token-input" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.list-equals-single" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.usage-covers-inputs" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.base64" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.dimensions" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.invalid-refused" time="0.000" />
  <testcase classname="inferproof.embeddings" name="embeddings.no-truncation" time="0.000" />
  <testcase classname="inferproof.models" name="models.list" time="0.000" />
  <testcase classname="inferproof.models" name="models.listed" time="0.000" />
  <testcase classname="inferproof.models" name="models.retrieve" time="0.000" />
  <testcase classname="inferproof.models" name="models.unknown" time="0.000" />
  <testcase classname="inferproof.models" name="models.same-name" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.shape" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.status-details" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.cut-item" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.usage" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.event-numbers" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.event-order" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.stream-end" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.end-names-status" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.deltas-add-up" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.official-client" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.cap" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.input-forms" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.input-read" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.usage-like-chat" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.stream-agrees" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.overflow" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.tools" time="0.000" />
  <testcase classname="inferproof.responses" name="responses.text-format" time="0.000" />
  <testcase classname="inferproof.batch" name="batch.file" time="0.000" />
  <testcase classname="inferproof.batch" name="batch.file-deleted" time="0.000" />
  <testcase classname="inferproof.batch" name="batch.object" time="0.000" />
  <testcase classname="inferproof.batch" name="batch.cancel" time="0.000" />
  <testcase classname="inferproof.batch" name="batch.pages" time="0.000" />
  <testcase classname="inferproof.batch" name="batch.result-files" time="0.000" />
  <testcase classname="inferproof.batch" name="batch.custom-ids" time="0.000" />
  <testcase classname="inferproof.batch" name="batch.counts" time="0.000" />
  <testcase classname="inferproof.batch" name="batch.own-results" time="0.000" />
 </testsuite>
 <testsuite tests="1" failures="0" errors="0" skipped="0" name="inferproof.load" timestamp="2026-12-25T15:05:49">
  <properties>
   <property name="target" value="http://127.0.0.1:47927/v1" />
   <property name="model" value="HuggingFaceTB/SmolLM2-135M-Instruct" />
   <property name="seed" value="1" />
   <property name="simulated" value="False" />
  </properties>
  <testcase classname="inferproof.load" name="objectives" time="19.804">
   <system-out>4 users, joining over 8 s, for 16 s; about 96 tokens in and 32 out a call.
error_rate is 0; the objective is at most 0.01</system-out>
  </testcase>
 </testsuite>
 <testsuite tests="48" failures="0" errors="0" skipped="0" name="inferproof.chaos" timestamp="2026-12-25T15:05:49">
  <properties>
   <property name="target" value="http://127.0.0.1:47927/v1" />
   <property name="model" value="HuggingFaceTB/SmolLM2-135M-Instruct" />
   <property name="seed" value="1" />
   <property name="simulated" value="False" />
  </properties>
  <testcase classname="inferproof.chaos.client-gateway" name="client-black-hole" time="15.410" />
  <testcase classname="inferproof.chaos.client-gateway" name="client-cut-mid-stream" time="9.640" />
  <testcase classname="inferproof.chaos.client-gateway" name="client-cut-request" time="6.330" />
  <testcase classname="inferproof.chaos.client-gateway" name="client-flapping" time="6.370" />
  <testcase classname="inferproof.chaos.client-gateway" name="client-latency" time="11.380" />
  <testcase classname="inferproof.chaos.client-gateway" name="client-leaves-early" time="6.740" />
  <testcase classname="inferproof.chaos.client-gateway" name="client-leaves-mid-stream" time="8.220" />
  <testcase classname="inferproof.chaos.client-gateway" name="client-reset-mid-stream" time="8.410" />
  <testcase classname="inferproof.chaos.client-gateway" name="client-sliced-reply" time="8.570" />
  <testcase classname="inferproof.chaos.client-gateway" name="client-sliced-request" time="9.200" />
  <testcase classname="inferproof.chaos.client-gateway" name="client-slow-close" time="7.180" />
  <testcase classname="inferproof.chaos.client-gateway" name="client-slow-reader" time="6.580" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-429" time="6.770" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-500" time="5.020" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-503-once" time="7.660" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-503" time="5.230" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-black-hole-mid-stream" time="26.540" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-black-hole" time="28.980" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-crash-after-headers" time="7.350" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-crash-mid-stream" time="7.230" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-cut-mid-stream" time="5.250" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-down" time="5.080" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-early-end" time="5.530" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-error-event" time="5.630" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-flapping-under-load" time="17.580" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-latency" time="6.510" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-long-prefill" time="8.170" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-low-bandwidth" time="6.450" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-one-replica-down" time="11.660" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-paused" time="26.460" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-reset-mid-stream" time="5.350" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-reset" time="4.970" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-sliced" time="6.880" />
  <testcase classname="inferproof.chaos.client-gateway" name="gateway-killed" time="15.800" />
  <testcase classname="inferproof.chaos.client-gateway" name="gateway-paused" time="6.970" />
  <testcase classname="inferproof.chaos.client-gateway" name="gateway-restarted" time="8.490" />
  <testcase classname="inferproof.chaos.gateway-redis" name="redis-black-hole" time="6.290" />
  <testcase classname="inferproof.chaos.gateway-redis" name="redis-down-local-limits" time="7.970" />
  <testcase classname="inferproof.chaos.gateway-redis" name="redis-down-mid-stream" time="8.990" />
  <testcase classname="inferproof.chaos.gateway-redis" name="redis-down" time="5.100" />
  <testcase classname="inferproof.chaos.gateway-redis" name="redis-killed" time="5.750" />
  <testcase classname="inferproof.chaos.gateway-redis" name="redis-latency" time="7.210" />
  <testcase classname="inferproof.chaos.gateway-redis" name="redis-paused" time="6.020" />
  <testcase classname="inferproof.chaos.gateway-redis" name="redis-reset" time="6.070" />
  <testcase classname="inferproof.chaos.client-gateway" name="schedule-1" time="6.470" />
  <testcase classname="inferproof.chaos.gateway-redis" name="schedule-2" time="8.380" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-backlog" time="6.190" />
  <testcase classname="inferproof.chaos.gateway-engine" name="engine-killed" time="64.930" />
 </testsuite>
 <testsuite tests="1" failures="0" errors="0" skipped="0" name="inferproof.stages" timestamp="2026-12-25T15:05:49">
  <properties>
   <property name="target" value="http://127.0.0.1:47927/v1" />
   <property name="model" value="HuggingFaceTB/SmolLM2-135M-Instruct" />
   <property name="seed" value="1" />
   <property name="simulated" value="False" />
  </properties>
  <testcase classname="inferproof.stages" name="waterfall" time="0.000">
   <system-out>A call with 200 tokens in and 32 out takes 3,262 ms: 87% in decode (2,844 ms), 13% in prefill (420 ms).</system-out>
  </testcase>
 </testsuite>
</testsuites>
