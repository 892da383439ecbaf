// The API's page. Its requests go to the address that it came from, whatever a proxy made of it.

import { base, FROM_THE_PAGE } from "./api.js";

const spec = await (await fetch(`${base}openapi.json`)).json();
SwaggerUIBundle({
  dom_id: "#api",
  spec: { ...spec, servers: [{ url: base.replace(/\/$/, "") }] },
  deepLinking: true,
  showCommonExtensions: true,
  showMutatedRequest: false,
  requestInterceptor: (request) => ({
    ...request,
    headers: { ...request.headers, ...FROM_THE_PAGE },
  }),
});
