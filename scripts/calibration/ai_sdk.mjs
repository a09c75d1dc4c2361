// One tool loop for each line of input, with the AI SDK at its defaults. Copied beside its node_modules to run.
import { createInterface } from "node:readline";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const lookup = tool({
  description: "Look up the weather.",
  inputSchema: z.object({ city: z.string(), note: z.string(), days: z.array(z.number()) }),
  execute: ({ city, note, days }) => `${city} (${note}) is dry for ${days.length} days`,
});

async function loop({ url, key, model, stream, question, limit_s }) {
  const options = {
    model: createOpenAICompatible({ name: "target", baseURL: url, apiKey: key })(model),
    system: "You are a travel assistant.",
    prompt: question,
    tools: { lookup },
    stopWhen: stepCountIs(5),
    abortSignal: AbortSignal.timeout(limit_s * 1000),
  };
  if (!stream) return (await generateText(options)).text;
  const result = streamText({ ...options, onError() {} });
  for await (const part of result.fullStream) if (part.type === "error") throw part.error;
  return await result.text;
}

process.on("unhandledRejection", () => {});
for await (const line of createInterface({ input: process.stdin })) {
  const outcome = await loop(JSON.parse(line)).then(
    (answer) => ({ answer }),
    (error) => ({ error: String(error?.message ?? JSON.stringify(error)) }),
  );
  console.log(JSON.stringify(outcome));
}
