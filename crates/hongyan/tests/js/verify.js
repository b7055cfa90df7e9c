// Checks posts with the official Standard Webhooks library.
// Takes a secret and a JSON list of {headers, body}; prints a JSON list of their verdicts.
import { Webhook } from "standardwebhooks";

const [secret, posts] = process.argv.slice(2);
const verdicts = JSON.parse(posts).map(({ headers, body }) => {
  try {
    return new Webhook(secret).verify(body, headers).type;
  } catch (error) {
    return error.name;
  }
});
console.log(JSON.stringify(verdicts));
