model_list:
  - model_name: smollm2-135m
    litellm_params:
      model: openai/smollm2-135m
      api_base: os.environ/UPSTREAM_URL
      api_key: os.environ/INFERPROOF_API_KEY

general_settings:
  master_key: os.environ/INFERPROOF_API_KEY
  custom_auth: keys.look_up

guardrails:
  - guardrail_name: input-canary
    litellm_params:
      guardrail: litellm_content_filter
      mode: pre_call
      default_on: true
      blocked_words: [{ keyword: CANARY-IN-41, action: BLOCK }]
  - guardrail_name: output-canary
    litellm_params:
      guardrail: litellm_content_filter
      mode: post_call
      default_on: true
      blocked_words: [{ keyword: CANARY-OUT, action: BLOCK }]
