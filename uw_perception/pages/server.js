// Requests to `LocalServer`. Each fault becomes an Error whose message says what to do.
const SERVER_TIMEOUT_MS = 8000;

async function request(route, method = "GET") {
  let response, content;
  try {
    response = await fetch(route, { method, signal: AbortSignal.timeout(SERVER_TIMEOUT_MS) });
    content = await response.blob();
  } catch (error) {
    throw new Error(["TimeoutError", "AbortError"].includes(error.name)
      ? "The command does not answer. Look at its terminal: it may be paused or stuck."
      : "The command has stopped. Start it again, and open the new address that it prints.");
  }
  if (response.status === 404) {
    throw new Error("The command was restarted. Open the new address that it printed.");
  }
  if (!response.ok) throw new Error(`The command failed: ${await content.text()}.`);
  return content;
}

async function requestJson(route, method) {
  return JSON.parse(await (await request(route, method)).text());
}

async function requestImage(route) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(await request(route)) });
  try {
    await image.decode();
  } finally {
    URL.revokeObjectURL(image.src);
  }
  return image;
}
