# LiteLLM's proxy in front of inferproof's instrumented upstream, as two replicas. See docs/chaos.md.
model_list:
  - model_name: chat
    litellm_params: { model: openai/chat, api_base: "http://127.0.0.1:9400/v1", api_key: unused }
  - model_name: chat
    litellm_params: { model: openai/chat, api_base: "http://127.0.0.1:9401/v1", api_key: unused }

router_settings:
  # Short, so that a silent upstream is settled in seconds. With two retries, every call should end within 30 s.
  timeout: 7
  stream_timeout: 7
  num_retries: 2

litellm_settings:
  telemetry: false

general_settings:
  master_key: os.environ/INFERPROOF_API_KEY
