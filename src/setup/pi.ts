// Written by `rootnote setup pi`, which also replaces and removes it. It passes Pi's events to `rootnote hook`.

import { execFile } from "node:child_process";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

type Launch = { command: [string, ...string[]]; variables: Record<string, string> };
type Answer = { hookSpecificOutput?: { additionalContext?: string } };

const LAUNCH: Launch = { command: ["rootnote", "hook"], variables: {} };
const TIMEOUT_MS = 3000;

/** Gives the context to add. Any trouble gives none. */
function hook(name: string, context: ExtensionContext, fields: Record<string, string> = {}): Promise<string> {
  const [program, ...args] = LAUNCH.command;
  const options = { env: { ...process.env, ...LAUNCH.variables }, timeout: TIMEOUT_MS };
  const session = context.sessionManager.getSessionId();
  return new Promise((resolve) => {
    const child = execFile(program, args, options, (_, output) => {
      try {
        resolve((JSON.parse(output) as Answer).hookSpecificOutput?.additionalContext ?? "");
      } catch {
        resolve("");
      }
    });
    child.stdin?.on("error", () => resolve(""));
    child.stdin?.end(JSON.stringify({ hook_event_name: name, session_id: session, cwd: context.cwd, ...fields }));
  });
}

export default function (pi: ExtensionAPI): void {
  // Pi takes a message only before a run, so the briefing waits for the next one.
  let briefing = "";

  pi.on("session_start", async (event, context) => {
    briefing = await hook("SessionStart", context, { source: event.reason });
  });

  pi.on("session_compact", async (_, context) => {
    briefing = await hook("SessionStart", context, { source: "compact" });
  });

  pi.on("before_agent_start", async (event, context) => {
    const prompt = "prompt" in event ? event.prompt : undefined;
    const content = briefing + (prompt ? await hook("UserPromptSubmit", context, { prompt }) : "");
    briefing = "";
    return content ? { message: { customType: "rootnote", content, display: false } } : undefined;
  });

  pi.on("agent_end", async (event, context) => {
    const parts = event.messages.findLast((message) => message.role === "assistant")?.content ?? [];
    const reply = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
    await hook("Stop", context, { last_assistant_message: reply });
  });

  pi.on("session_shutdown", async (_, context) => {
    await hook("SessionEnd", context);
  });
}
